"""Tables in, named feature blocks out."""
