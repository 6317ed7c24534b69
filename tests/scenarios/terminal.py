"""A person at a terminal."""
import fcntl
import os
import select
import struct
import termios
import time


class Terminal:
    """A person at a terminal of 31 rows and 97 columns."""

    def __init__(self, user, *argv):
        self.fd, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 31, 97, 0, 0))
        self.mode = termios.tcgetattr(self.fd)
        self.process = user.start("setsid", "--wait", "--ctty", *argv, stdin=slave, stdout=slave, stderr=slave)
        self.slave, self.seen = slave, ""

    def expect(self, text):
        deadline = time.time() + 60
        while text not in self.seen:
            assert time.time() < deadline, self.seen
            if select.select([self.fd], [], [], 0.2)[0]:
                self.seen += os.read(self.fd, 4096).decode()
        self.seen = self.seen[self.seen.index(text) + len(text):]

    def type(self, keys):
        os.write(self.fd, keys.encode())
