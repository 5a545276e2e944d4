"""Who may do what: roles, API tokens, sign-in links, throttling and OpenID Connect."""
