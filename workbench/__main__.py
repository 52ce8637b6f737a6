from workbench.cli import main

if __name__ == "__main__":  # A sweep's spawned worker imports this module too.
    raise SystemExit(main())
