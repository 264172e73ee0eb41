dnl `make configure` makes the script. It only writes config.mk, which the Makefile reads if present.
AC_INIT([reckit], m4_esyscmd_s([sed -n 's/^VERSION = //p' Makefile]))
AC_CONFIG_SRCDIR([lib/base/error.h])
AS_IF([test "$srcdir" != .],
      [AC_MSG_ERROR([run configure in the source directory; `make BUILD=DIR' builds elsewhere])])

AC_PROG_CC
AC_CHECK_TOOL([AR], [ar], [ar])
AC_ARG_VAR([PKG_CONFIG], [the pkg-config program])
AC_CHECK_TOOL([PKG_CONFIG], [pkg-config], [pkg-config])

AC_MSG_NOTICE([checking for the libraries in scripts/libraries.txt])
AS_IF([! CC="$CC" CPPFLAGS="$CPPFLAGS" PKG_CONFIG="$PKG_CONFIG" scripts/libraries check],
      [AC_MSG_ERROR([install what is missing, and run configure again])])

AC_CONFIG_FILES([config.mk:scripts/packaging/config.mk.in])
AC_OUTPUT
