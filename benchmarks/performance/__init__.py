"""Performance checks for developers. They are not in the wheel, and nothing else imports them."""
