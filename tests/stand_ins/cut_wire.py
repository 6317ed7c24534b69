"""Stands between ssh and a command, and cuts both ways once that many bytes have passed: cut_wire.py BYTES COMMAND..."""
import os
import select
import subprocess
import sys

left = int(sys.argv[1])
other = subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
leads_to = {0: other.stdin.fileno(), other.stdout.fileno(): 1}
passed = 0
while left > 0:
    source = select.select(list(leads_to), [], [])[0][0]
    data = os.read(source, min(left, 4096))
    if not data:
        break
    os.write(leads_to[source], data)
    left -= len(data)
    passed += len(data)
    if "WIRE_COUNT" in os.environ:
        # In place, since ssh may end us at any moment.
        with open(os.open(os.environ["WIRE_COUNT"], os.O_WRONLY | os.O_CREAT), "w") as file:
            file.write(f"{passed:12}")
