/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_SOCKET_H_
#define TORUS_SOCKET_H_

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

/* The most that a window holds; the kernel caps it at rmem_max or wmem_max. */
#define TORUS_SOCKET_BUFFER (8 << 20)


static inline int torus_socket_set(int fd, int level, int option, int value)
{
    return setsockopt(fd, level, option, &value, sizeof(value));
}

/* Keeps errno, and returns -1. */
static inline int torus_socket_abandon(int fd)
{
    int error = errno;

    close(fd);
    errno = error;
    return -1;
}

/* Returns a bound UDP socket and fills in its port, or returns -1. The option
 * is SO_RCVBUF or SO_SNDBUF. */
static inline int torus_socket_open(struct sockaddr_in *address,
                                    int buffer_option)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    socklen_t length = sizeof(*address);

    if ((fd >= 0) &&
        (torus_socket_set(fd, SOL_SOCKET, buffer_option, TORUS_SOCKET_BUFFER) ||
         bind(fd, (struct sockaddr *)address, length) ||
         getsockname(fd, (struct sockaddr *)address, &length))) {
        return torus_socket_abandon(fd);
    }

    return fd;
}

#endif
