# What a site installs beside the programs: units, the service's user, configuration and manuals.

systemdsystemunitdir = $(prefix)/lib/systemd/system
sysusersdir = $(prefix)/lib/sysusers.d
pkgsysconfdir = $(sysconfdir)/$(PACKAGE)

dist_systemdsystemunit_DATA = systemd/hssrecond.socket
systemdsystemunit_DATA = systemd/hssrecond.service
dist_sysusers_DATA = systemd/sysusers.d/hssrecon.conf
pkgdata_DATA = etc/hssrecond.conf
dist_man_MANS = docs/man/hssrecon.1 docs/man/hssrecond.conf.5 docs/man/hssrecond.8
doc_DATA = $(wildcard $(srcdir)/docs/*.md $(srcdir)/docs/*.png)

EXTRA_DIST += systemd/hssrecond.service.in $(addprefix debian/,changelog control hssrecon.postinst \
	hssrecon.postrm rules source/format)
CLEANFILES += systemd/hssrecond.service

systemd/hssrecond.service: systemd/hssrecond.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
		sed -e 's|@bindir[@]|$(bindir)|' -e 's|@pkgsysconfdir[@]|$(pkgsysconfdir)|' $< > $@

# The configuration is the operator's once it exists: it is never replaced, and removed only if it
# is still the default. It may come to hold a password.
installed_configuration = $(DESTDIR)$(pkgsysconfdir)/hssrecond.conf

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(pkgsysconfdir)'
	test -e '$(installed_configuration)' || \
		$(INSTALL) -m 640 $(srcdir)/etc/hssrecond.conf '$(installed_configuration)'

uninstall-local:
	! cmp -s $(srcdir)/etc/hssrecond.conf '$(installed_configuration)' || \
		rm '$(installed_configuration)'
