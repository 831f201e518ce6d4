"""One reader for each format. A reader takes a Listing and gives a Dataset."""
