"""Who may do what: roles as data, and the one policy that reads them."""
