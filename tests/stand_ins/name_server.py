"""Runs its arguments, and meanwhile tells whoever asks on the loopback that Slurm's controller is the host "login".

For use inside the Slurm sandbox, whose network is private.
"""
import socket
import struct
import subprocess
import sys
import threading

SRV = 33


def answer(question):
    name_end = question.index(b"\0", 12) + 1
    [kind] = struct.unpack_from("!H", question, name_end)
    target = struct.pack("!3H", 0, 0, 6817) + b"\5login\0"
    records = [struct.pack("!3HIH", 0xC00C, SRV, 1, 0, len(target)) + target] if kind == SRV else []
    return question[:2] + struct.pack("!5H", 0x8400, 1, len(records), 0, 0) + question[12:name_end + 4] + b"".join(records)


def serve(server):
    while True:
        question, client = server.recvfrom(1024)
        server.sendto(answer(question), client)


with socket.socket(type=socket.SOCK_DGRAM) as listener:
    listener.bind(("127.0.0.1", 53))
    threading.Thread(target=serve, args=[listener], daemon=True).start()
    sys.exit(subprocess.call(sys.argv[1:]))
