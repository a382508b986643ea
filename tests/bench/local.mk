EXTRA_DIST += tests/bench/__main__.py tests/bench/against_bart.py tests/bench/cases.py \
	tests/bench/cluster.py tests/bench/matrix.py tests/bench/mypy.ini \
	tests/bench/rig.py tests/bench/table.py

# Built with the tests, but not one of them.
EXTRA_PROGRAMS = tests/bench/iteration
check_DATA = $(EXTRA_PROGRAMS)
CLEANFILES += $(EXTRA_PROGRAMS)
