"""Header, row and rule parsing for project lists."""
