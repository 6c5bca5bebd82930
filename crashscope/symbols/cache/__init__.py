"""What is kept between runs to save time. Everything here can be deleted at any moment."""
