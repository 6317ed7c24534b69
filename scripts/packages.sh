# shellcheck shell=bash
# The Debian packages that each command needs, and their installation. Sourced by the other scripts.
# shellcheck disable=SC2034 # The lists are for those scripts.

build_packages=(g++ cmake make pkgconf libcli11-dev libcsv-dev libfmt-dev libhwloc-dev libre2-dev
  libspdlog-dev libtomlplusplus-dev libxxhash-dev nlohmann-json3-dev python3)
test_packages=(libgtest-dev python3-pytest openmpi-bin libopenmpi-dev mpich libmpich-dev valgrind procps zsh fish
  slurmctld slurmd slurm-client munge iproute2 groff-base git gdb elfutils time tcsh)
guest_packages=(qemu-system-x86 busybox-static cpio xz-utils numactl elfutils iproute2 python3-pytest)
# For the scenarios with the marker `extra`, which scripts/test --all runs.
extra_test_packages=(openssh-client python3-torch gromacs lammps slurmdbd mariadb-server-core mariadb-client-core
  "${guest_packages[@]}")
debian13_packages=(slurmctld slurmd slurm-client munge iproute2 procps python3-pytest gcc libc6-dev openmpi-bin
  libopenmpi-dev mpich libmpich-dev liblua5.4-0)
lint_packages=(git clang clang-format clang-tidy libclang-rt-dev shellcheck hwloc-nox)
bench_packages=(git openssh-client rsync hyperfine time numactl strace openmpi-bin libopenmpi-dev gromacs lammps slurmctld slurmd slurm-client
  munge iproute2)

# install_packages PACKAGE...: installs those that are missing, asking first unless this is root or CI.
install_packages() {
  local package missing=() sudo=() answer=''
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian. If the build fails, install your system's equivalents of: $*" >&2
    return 0
  fi
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  echo "These packages are missing, and are to be installed: ${missing[*]}" >&2
  if ((EUID != 0)); then
    sudo=(sudo)
    [[ -z ${CI-} ]] || sudo+=(-n) answer=y
    if [[ -z $answer && -t 0 ]] && command -v sudo >/dev/null; then read -rp 'Install them with sudo? [y/N] ' answer; fi
    [[ $answer == [yY]* ]] || cannot_install "${missing[@]}"
  fi
  {
    "${sudo[@]}" apt-get -qq update || echo 'Going on with the package lists as they are.'
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends "${missing[@]}"
  } </dev/null >&2 || cannot_install "${missing[@]}"
}

cannot_install() {
  echo "Nothing was built. As root, run: apt-get install --no-install-recommends $*" >&2
  echo 'Without root, see "Building without root" in docs/install.md.' >&2
  exit 1
}

# build DIRECTORY TARGET [CMAKE OPTION...]: configures and builds the checkout that this file is in.
build() {
  local root
  root=$(dirname "${BASH_SOURCE[0]}")/..
  [[ -f $1/Makefile || -f $1/build.ninja ]] || echo "Building in $1; the first time takes a few minutes." >&2
  cmake -S "$root" -B "$1" --log-level=WARNING "${@:3}" >/dev/null
  cmake --build "$1" --target "$2" --parallel "$(nproc)" | { grep -E 'Building|error|warning|FAILED' || true; } >&2
}

# The guests boot this kernel, and one loads its modules for NFS. It is unpacked, not installed, so that this machine
# boots as before.
unpack_kernel() {
  local directory package module patterns=('./boot/vmlinuz-*')
  directory=$(dirname "${BASH_SOURCE[0]}")/../build/kernel
  [[ $(uname -m) == x86_64 && ! -f $directory/modules/nfsd.ko ]] && command -v apt-get >/dev/null || return 0
  for module in sunrpc grace lockd nfs_acl auth_rpcgss netfs fscache dns_resolver nfs nfsv4 nfsd; do
    patterns+=("*/$module.ko")
  done
  package=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends/ {print $2; exit}')
  echo "Unpacking $package into $directory, for the guests." >&2
  rm -rf "$directory"
  mkdir -p "$directory/part"
  (cd "$directory" && apt-get -qq download "$package" 2>/dev/null &&
    dpkg-deb --fsys-tarfile ./*.deb | tar -x -C part --transform 's|.*/||' --wildcards "${patterns[@]}" &&
    mv part/vmlinuz-* vmlinuz && mv part modules && rm ./*.deb)
}

# Installing sshd would start it, so it is only unpacked, with the one library that the ssh client does not bring.
unpack_sshd() {
  local directory package
  directory=$(dirname "${BASH_SOURCE[0]}")/../build/sshd
  [[ ! -x $directory/usr/sbin/sshd ]] && command -v apt-get >/dev/null || return 0
  echo "Unpacking openssh-server into $directory, for the scenarios." >&2
  rm -rf "$directory"
  mkdir -p "$directory"
  (cd "$directory" && apt-get -qq download libwrap0 openssh-server 2>/dev/null &&
    for package in ./*.deb; do dpkg-deb -x "$package" .; done && rm ./*.deb)
}
