"""The units of work. Each page is one transaction and returns a PageResult."""
