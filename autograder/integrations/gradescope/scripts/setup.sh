#!/usr/bin/env bash
# Gradescope runs this once, as root, when it builds the image. Set GRADESCOPE_ROOT and KIT_PREFIX
# to test the zip on another machine.
set -euo pipefail
umask 022
root=${GRADESCOPE_ROOT:-/autograder}
# Outside $root, since students' code may read all of $prefix and nothing in $root.
prefix=${KIT_PREFIX:-/opt/ml-exercise-kit}
python=$prefix/python/bin/python
cd "$root/source"

# Gradescope's own scripts need the system's Python unchanged, so install a separate one.
if [ ! -x "$python" ]; then
    python3 -m pip --version || { apt-get update && apt-get install --yes python3-pip; }
    installer=$(mktemp -d)
    python3 -m pip install --no-cache-dir --target "$installer" 'py-rattler==0.30.*'
    PYTHONPATH=$installer python3 install_python.py "$(cat python-version)" "$prefix/python"
    rm -r "$installer"
fi
"$python" -m pip install --no-cache-dir --requirement requirements.txt --constraint constraints.txt

cp -R --no-preserve=mode kit/autograder "$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')"
mkdir -p "$prefix/course"
if [ -d readable ]; then
    cp -R --no-preserve=mode readable/. "$prefix/course"
fi

exec "$python" -I -m autograder.integrations.gradescope set-up "$root" "$prefix/course"
