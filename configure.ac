AC_INIT([hssrecon], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_CANONICAL_HOST

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
# Distributions install the tests' Python modules for the system's interpreter.
AC_PATH_PROG([PYTHON], [python3], [python3], [/usr/bin:$PATH])
AC_PATH_PROG([FFTWF_WISDOM], [fftwf-wisdom], [fftwf-wisdom])

PKG_CHECK_MODULES([DEPS], [fftw3f openblas lapacke jansson expat sqlite3 libmicrohttpd gnutls inih
                           libpng zlib libarchive libcurl libsystemd libnats])
PKG_CHECK_MODULES([H5], [hdf5 libseccomp])
PKG_CHECK_MODULES([CMOCKA], [cmocka])
AC_CHECK_HEADER([ismrmrd/ismrmrd.h], [], [AC_MSG_ERROR([ISMRMRD's headers are missing])])
AC_CHECK_HEADER([nifti/nifti1.h], [], [AC_MSG_ERROR([the NIfTI headers are missing])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [stop at compiler warnings])],
              [AS_IF([test "$enableval" = yes], [WERROR=-Werror])])
AC_SUBST([WERROR])
AC_ARG_WITH([sanitizer],
            [AS_HELP_STRING([--with-sanitizer=LIST], [address,undefined or thread])],
            [SANITIZE="-fsanitize=$withval -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([SANITIZE])

# Clang before 18 lacks this flag. Without it every complex product checks for NaN.
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#ifdef __clang__
#error
#endif]])], [GCC_CFLAGS="-fcx-limited-range"])
AC_SUBST([GCC_CFLAGS])

AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
