"""The requirements on a release, and the methods that edit data to satisfy them."""
