"""The daily job: a saved model, its signals, their store, and the watch for decay."""
