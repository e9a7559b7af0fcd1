"""The entry point. It imports nothing slow before it is ready for Ctrl-C."""

import gc
import os
import signal


def main() -> None:
    # Raised inside an import, a KeyboardInterrupt prints a traceback, and some libraries turn it into another error.
    usual = signal.getsignal(signal.SIGINT)
    if usual is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    # What is imported lives for ever, and collecting among it, now and at the exit, costs a quarter of the start.
    gc.set_threshold(20_000)
    from modelyard_cli.main import main as run

    gc.freeze()
    try:
        signal.signal(signal.SIGINT, usual)
        run()
    except KeyboardInterrupt:
        raise SystemExit(130) from None


if __name__ == "__main__":
    main()
