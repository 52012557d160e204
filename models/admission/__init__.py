"""Which side data a fit takes in, and how far it is shrunk."""
