libhssrecon_a_SOURCES += src/server/access.c src/server/access.h src/server/http.c \
	src/server/http.h src/server/image_routes.c src/server/job_routes.c src/server/parameters.c \
	src/server/prometheus.c src/server/reply.c src/server/request.c src/server/request.h \
	src/server/routes.h src/server/server.c src/server/service_routes.c \
	src/server/tokens.c src/server/tokens.h

EXTRA_DIST += src/server/openapi.json
BUILT_SOURCES += src/server/openapi.json.inc
CLEANFILES += src/server/openapi.json.inc
src/server/service_routes.$(OBJEXT): src/server/openapi.json.inc

check_PROGRAMS += tests/unit/server/tokens_test
