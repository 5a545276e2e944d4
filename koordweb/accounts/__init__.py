"""Who may do what: roles, API tokens and sign-in links."""
