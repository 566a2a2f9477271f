"""The `motion-jax` command. Each module imports the library only once it runs, so help is quick."""
