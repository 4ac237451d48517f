"""`time.sleep` fails under faketime unless the monotonic clock is faked too, which hangs others."""

import threading
import time

time.sleep = lambda seconds: threading.Event().wait(seconds)
