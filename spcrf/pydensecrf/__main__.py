"""Print a PYTHONPATH under which `import pydensecrf` gives the drop-in."""

from spcrf.pydensecrf._installing import python_path

if __name__ == "__main__":
    print(python_path())
