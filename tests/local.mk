AM_CPPFLAGS += -I$(srcdir)/tests
EXTRA_DIST += tests/unit/unit.h $(wildcard $(srcdir)/tests/system/*.py) tests/system/pytest.ini

# The system tests drive the programs in the build directory. PYTEST_FLAGS picks among them.
check-local:
	HSSRECON_BUILD='$(abs_builddir)' HSSRECON_SANITIZE='$(SANITIZE)' PYTHONDONTWRITEBYTECODE=1 \
		$(PYTHON) -m pytest $(srcdir)/tests/system $(PYTEST_FLAGS)
