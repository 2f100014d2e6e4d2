"""A folder for `sys.path`, in which the drop-in goes by the name `pydensecrf`."""
