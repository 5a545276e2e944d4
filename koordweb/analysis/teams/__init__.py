"""What a viewer of some namespaces gets: the verdicts that an operator gets, with other teams as amounts."""
