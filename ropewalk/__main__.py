from ropewalk.base.signals import stoppable


def start() -> None:
    """The imports are inside, as they are most of a short run."""
    with stoppable():
        from ropewalk.cli.main import main

        main()


if __name__ == "__main__":
    start()
