libhssrecon_a_SOURCES += src/cluster/broker.h src/cluster/chunk.c src/cluster/chunk.h \
	src/cluster/cluster.c src/cluster/lease.c src/cluster/lease.h src/cluster/line.c \
	src/cluster/line.h src/cluster/node.h src/cluster/owner.c src/cluster/owner.h \
	src/cluster/protocol.c src/cluster/protocol.h src/cluster/roster.c src/cluster/roster.h \
	src/cluster/routine.c src/cluster/routine.h src/cluster/seats.c src/cluster/seats.h \
	src/cluster/tickets.c src/cluster/tickets.h \
	src/cluster/nats/broker.c src/cluster/nats/queue.c src/cluster/nats/session.c \
	src/cluster/nats/session.h

check_PROGRAMS += tests/unit/cluster/chunk_test tests/unit/cluster/owner_test \
	tests/unit/cluster/seats_test
EXTRA_DIST += tests/unit/cluster/planes.h
