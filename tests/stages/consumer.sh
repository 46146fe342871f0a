# shellcheck shell=bash
# A project outside the checkout, built from the .deb, the tarball and a git URL, in C and C++, static and shared.
need pkgconf:pkg-config dpkg-dev:dpkg-shlibdeps file:file binutils:readelf
build_tests native
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
url=$(snapshot_url "$work/lanewise.git")
quietly cpack --config build/native/CPackConfig.cmake -B "$work/packages"
cp -r tests/abi/consumer "$work/source"
cd "$work/source" || exit
unset CFLAGS CXXFLAGS CMAKE_BUILD_TYPE

# works PROGRAM static|shared
works() {
    local kind=static
    [[ $(readelf --dynamic "$1") != *'[liblanewise.so.'[0-9]']'* ]] || kind=shared
    [ "$kind" = "$2" ] || fail "$1 should use the $2 library"
    [ "$("$1")" = "64770 0.5" ] || fail "$1 gives a wrong answer"
}

# with_cmake FOLDER static|shared OPTION... names the library that lanewise::lanewise must be.
with_cmake() {
    echo "CMake, $2: ${*:3}"
    configure "$1" "${@:3}"
    build "$1"
    works "$1/with_lanewise" "$2"
    works "$1/with_pthreadpool" "$2"
    works "$1/with_shared" shared
    works "$1/with_static" static
}

# shellcheck disable=SC2046 # pkg-config prints several words.
with_pkg_config() {
    echo "pkg-config: $1"
    local -x PKG_CONFIG_LIBDIR
    PKG_CONFIG_LIBDIR=$(find "$1" -name pkgconfig)
    cc main.c -o ../shared $(pkg-config --cflags --libs lanewise) -Wl,-rpath,"$(pkg-config --variable=libdir lanewise)"
    works ../shared shared
    cc main.c -o ../static $(pkg-config --cflags --libs --static lanewise | sed 's/-llanewise/-l:liblanewise.a/')
    works ../static static
}

# Neither package lands where it was configured to.
deb=$(echo "$work"/packages/*.deb)
dpkg-deb --extract "$deb" ../deb
mkdir ../tarball && tar -xzf "$work"/packages/*.tar.gz -C ../tarball --strip-components=1
depends=$(dpkg-deb --field "$deb" Depends)
for package in libc6 libsleef3 libsleef-dev libpng libjpeg; do
    [[ $depends == *$package* ]] || fail "the .deb depends on $depends, without $package"
done
[[ $depends != *libstdc++* ]] || fail "the .deb depends on a C++ runtime"
for prefix in "$work/deb/usr" "$work/tarball"; do
    quietly "$prefix/bin/lanewise" info
    with_pkg_config "$prefix"
done
with_cmake ../from-deb shared -DWAY=package -DLANGUAGE=C -DCMAKE_PREFIX_PATH="$work/deb/usr"
with_cmake ../from-tarball shared -DWAY=package -DLANGUAGE=CXX -DCMAKE_PREFIX_PATH="$work/tarball"

# One tier shows what a parent without a build type gets. The whole library compiles quickest for debugging.
configure ../within -DWAY=git -DLANGUAGE=C -DURL="$url"
build ../within lanewise_scalar
grep -qx 'CMAKE_BUILD_TYPE:STRING=' ../within/CMakeCache.txt || fail "Lanewise chose its parent's build type"
with_cmake ../within static -DWAY=git -DLANGUAGE=C -DCMAKE_BUILD_TYPE=Debug
quietly cmake --install ../within --prefix ../installed
leaked=$(find ../installed -type f ! -name 'libplugin.*' &&
    find ../within ../within/_deps/lanewise-build -maxdepth 1 -regextype egrep \
        -regex '.*/(tests|tools|bench|compile_commands.json|CPack.*)')
[ -z "$leaked" ] || fail "Lanewise left these in its parent's build: $leaked"
with_cmake ../within shared -DWAY=folder -DLANGUAGE=CXX -DBUILD_SHARED_LIBS=ON
