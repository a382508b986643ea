dashboard_files = $(addprefix clients/dashboard/,index.html icon.svg controls.css layout.css api.js \
	chart.js connection.js dom.js figures.js format.js job.js main.js pace.js pane.js queue.js \
	service.js stack.js upload.js viewer.js)

libhssrecon_a_SOURCES += clients/dashboard/assets.c
EXTRA_DIST += $(dashboard_files)
BUILT_SOURCES += clients/dashboard/assets.inc
CLEANFILES += clients/dashboard/assets.inc
clients/dashboard/assets.$(OBJEXT): clients/dashboard/assets.inc

# FILE.inc holds the bytes of FILE, to be included between the braces of a C array.
%.inc: %
	$(AM_V_GEN)$(MKDIR_P) $(@D) && od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@

.INTERMEDIATE: $(dashboard_files:=.inc)
clients/dashboard/assets.inc: $(dashboard_files:=.inc) clients/dashboard/local.mk
	$(AM_V_GEN)for file in $(dashboard_files); do \
		echo "{\"/$${file##*/}\", MEDIA_TYPE_$${file##*.}, (const unsigned char[]){"; \
		cat $$file.inc; \
		echo "}, $$(wc -c < $(srcdir)/$$file)},"; \
	done > $@
