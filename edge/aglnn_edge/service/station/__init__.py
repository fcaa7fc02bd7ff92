"""One station in the live service. A reading goes through `intake` and the store to `scoring`."""
