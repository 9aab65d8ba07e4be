/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Abstract Unix sockets: doorbells, locks, and proof that a process lives. */

#include "emu_internal.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

typedef struct {
    union {
        struct sockaddr any;
        struct sockaddr_un local;
    };
    socklen_t length;
} torus_emu_sockaddr_t;


static torus_emu_sockaddr_t torus_emu_sockaddr(const char *name)
{
    torus_emu_sockaddr_t addr = {.local.sun_family = AF_UNIX};
    char *text                = addr.local.sun_path + 1;

    snprintf(text, sizeof(addr.local.sun_path) - 1, "ucx-torus-emu/%s", name);
    addr.length = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(text);
    return addr;
}

static int torus_emu_socket(void)
{
    return socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int torus_emu_socket_bind(const char *name)
{
    torus_emu_sockaddr_t addr = torus_emu_sockaddr(name);
    int fd                    = torus_emu_socket();
    int ret;

    if (fd < 0) {
        return -errno;
    }

    if (bind(fd, &addr.any, addr.length) != 0) {
        ret = -errno;
        close(fd);
        return ret;
    }

    return fd;
}

bool torus_emu_socket_is_bound(const char *name)
{
    torus_emu_sockaddr_t addr = torus_emu_sockaddr(name);
    int fd                    = torus_emu_socket();
    bool bound;

    if (fd < 0) {
        return true; /* Never call a process dead without proof */
    }

    bound = (connect(fd, &addr.any, addr.length) == 0) ||
            (errno != ECONNREFUSED);
    close(fd);
    return bound;
}

void torus_emu_socket_ring(int fd, const char *name)
{
    torus_emu_sockaddr_t addr = torus_emu_sockaddr(name);

    if ((sendto(fd, "", 1, 0, &addr.any, addr.length) >= 0) ||
        (errno != EAGAIN)) {
        return;
    }

    /* Rings that others have yet to drain can use up our socket's buffer. If a
     * new socket fails too, the other is full, and so it is readable. */
    fd = torus_emu_socket();
    if (fd >= 0) {
        sendto(fd, "", 1, 0, &addr.any, addr.length);
        close(fd);
    }
}

void torus_emu_socket_drain(int fd)
{
    char ring;

    while (recv(fd, &ring, sizeof(ring), MSG_DONTWAIT) >= 0) {
    }
}
