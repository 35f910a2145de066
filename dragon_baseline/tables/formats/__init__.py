"""One module for each kind of file. Each opens it as a `Table`, and `tables.reading` chooses between them."""
