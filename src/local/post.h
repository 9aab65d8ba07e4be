/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_POST_H_
#define TORUS_POST_H_

/*
 * How the interfaces of one node reach each other without shared memory:
 * abstract Unix sockets, which cross PID, IPC and mount namespaces and vanish
 * with their process. Letters hand over a ring or say goodbye, each over a
 * connection of its own, and only between processes of one user. Bells wake a
 * thread. Nothing here waits for the other side, and no descriptor is kept for
 * a peer.
 */

#include <stdbool.h>
#include <stdint.h>

/* Connections accepted and not yet read. */
#define TORUS_POST_TRAY 16


typedef enum {
    TORUS_BELL_APPLICATION,
    TORUS_BELL_SERVICE,
    TORUS_BELL_LAST
} torus_bell_t;


typedef enum {
    TORUS_LETTER_RING, /* With the ring's descriptor */
    TORUS_LETTER_GOODBYE,
    TORUS_LETTER_REJECT
} torus_letter_type_t;


typedef struct {
    uint64_t token; /* The receiver's */
    uint64_t source_token;
    uint64_t source_name;
    uint64_t type;
} torus_letter_t;


/* Returns false to be offered the same letter again later. It does not keep
 * fd, which is -1 if none came. */
typedef bool (*torus_letter_reader_t)(void *arg, const torus_letter_t *letter,
                                      int fd);


typedef struct {
    int epoll_fd; /* Readable on a letter or the service bell */
    int listen_fd;
    int bell_fds[TORUS_BELL_LAST];
    unsigned tray_count;
    int tray[TORUS_POST_TRAY];
} torus_post_t;


/* Returns 0 or an errno. */
int torus_post_open(torus_post_t *post, uint64_t name);

/* May be repeated. */
void torus_post_close(torus_post_t *post);

/* Returns 0, ECONNREFUSED if nobody of this user has the name, EAGAIN if the
 * receiver is behind, or another errno. With no letter, only finds out. */
int torus_post_send(uint64_t name, const torus_letter_t *letter, int fd);

/* Reads the letters that have come, each sender's in order. Returns false if
 * some must wait for want of resources. */
bool torus_post_collect(torus_post_t *post, torus_letter_reader_t reader,
                        void *arg);

/* Whether epoll_fd is readable. */
bool torus_post_has_news(const torus_post_t *post);

void torus_post_ring_bell(const torus_post_t *post, uint64_t name,
                          torus_bell_t bell);

void torus_post_silence_bell(const torus_post_t *post, torus_bell_t bell);

/* Whether the name's owner has closed or died. It wakes nobody. */
bool torus_post_is_vacant(uint64_t name);

#endif
