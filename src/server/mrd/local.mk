libhssrecon_a_SOURCES += src/server/mrd/conversation.c src/server/mrd/conversation.h \
	src/server/mrd/courier.c src/server/mrd/courier.h src/server/mrd/inlet.c \
	src/server/mrd/inlet.h src/server/mrd/listener.c src/server/mrd/outlet.c \
	src/server/mrd/outlet.h src/server/mrd/peers.c src/server/mrd/peers.h \
	src/server/mrd/request.c src/server/mrd/request.h

check_PROGRAMS += tests/unit/server/mrd/peers_test tests/unit/server/mrd/request_test
