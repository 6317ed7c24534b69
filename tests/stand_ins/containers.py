"""Container engines, by how each treats variables: an image's own beat the host's unless they are passed its way."""
import json
import os
import sys

IMAGE = {"OMP_NUM_THREADS": "99", "CUDA_VISIBLE_DEVICES": "all"}
engine, *words = sys.argv[1:]
environment = {**os.environ, **IMAGE, "ENGINE_WORDS": json.dumps(words)}
if engine == "apptainer":
    environment.update({name[13:]: value for name, value in os.environ.items() if name.startswith("APPTAINERENV_")})
    argv = words[words.index("image.sif") + 1:]
elif engine == "shifter":
    environment.update(word[6:].split("=", 1) for word in words[:words.index("--")] if word.startswith("--env="))
    argv = words[words.index("--") + 1:]
else:
    environment.update(os.environ if "--env-host" in words else {})
    os.sched_setaffinity(0, range(os.cpu_count()))  # As runc does.
    argv = words[words.index("image.sif") + 1:]
os.execvpe(argv[0], argv, environment)
