"""What Koordinator would compute, as a function of objects, releases and time: no Django, no I/O, no clock."""
