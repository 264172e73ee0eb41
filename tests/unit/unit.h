/* Each test_*.c is one program: it defines add_tests, and main.c runs them. */
#ifndef REC_TESTS_UNIT_H
#define REC_TESTS_UNIT_H

#include <check.h>

void add_tests(TCase *tests);

#endif
