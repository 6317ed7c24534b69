"""Container engines, by how each treats variables: an image's own beat the host's unless they are passed its way."""
import json
import os
import subprocess
import sys

IMAGE = {"OMP_NUM_THREADS": "99", "CUDA_VISIBLE_DEVICES": "all", "MODE": "the image's"}
PREFIXES = {"apptainer": "APPTAINERENV_", "singularity": "SINGULARITYENV_"}

engine, *words = sys.argv[1:]
environment = {**os.environ, **IMAGE, "ENGINE_WORDS": json.dumps(words)}
if engine in PREFIXES:
    for name, value in os.environ.items():
        if name.startswith(PREFIXES[engine]):
            if "$" in value:  # They give it to a shell.
                value = subprocess.check_output(["sh", "-c", f'printf %s "{value}"'], text=True)
            environment[name[len(PREFIXES[engine]):]] = value
    argv = words[words.index("image.sif") + 1:]
elif engine == "shifter":
    for word in words[:words.index("--")]:
        if word.startswith("--env="):
            name, value = word[len("--env="):].split("=", 1)
            if not value:
                sys.exit(f"Improperly formatted environment variable: {name}=")
            environment[name] = value
    argv = words[words.index("--") + 1:]
else:
    environment.update(os.environ if "--env-host" in words else {})
    os.sched_setaffinity(0, range(os.cpu_count()))  # As runc does.
    argv = words[words.index("image.sif") + 1:]
os.execvpe(argv[0], argv, environment)
