"""One module for each kind of page. `registry` lists those that run by themselves."""
