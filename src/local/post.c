/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "post.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define TORUS_POST_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

/* The letter box comes after the bells in the names of the sockets. */
#define TORUS_POST_BOX TORUS_BELL_LAST

/* A stranger who rings without end cannot hold the thread that listens. */
#define TORUS_POST_MAX_RINGS 1024


typedef struct {
    struct sockaddr_un sun;
    socklen_t length;
} torus_post_address_t;


/* A letter with room for one descriptor. */
typedef struct {
    struct msghdr header;
    struct iovec iov;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
} torus_envelope_t;


static torus_post_address_t torus_post_address(uint64_t name, unsigned socket)
{
    torus_post_address_t address = {.sun.sun_family = AF_UNIX};

    address.length = offsetof(struct sockaddr_un, sun_path) + 1 +
                     snprintf(address.sun.sun_path + 1,
                              sizeof(address.sun.sun_path) - 1,
                              "torus/%016" PRIx64 "/%u", name, socket);
    return address;
}

static void torus_envelope_init(torus_envelope_t *envelope,
                                const torus_letter_t *letter, bool with_fd)
{
    memset(envelope, 0, sizeof(*envelope));
    envelope->iov            = (struct iovec){(void *)letter, sizeof(*letter)};
    envelope->header.msg_iov = &envelope->iov;
    envelope->header.msg_iovlen = 1;
    if (with_fd) {
        envelope->header.msg_control    = envelope->control;
        envelope->header.msg_controllen = CMSG_LEN(sizeof(int));
    }
}

static int torus_post_bind(int type, uint64_t name, unsigned number, int *fd_p)
{
    torus_post_address_t address = torus_post_address(name, number);

    *fd_p = socket(AF_UNIX, type | TORUS_POST_FLAGS, 0);
    return (*fd_p < 0) ? -1
                       : bind(*fd_p, (struct sockaddr *)&address.sun,
                              address.length);
}

/* Returns the connected socket, or a negated errno. */
static int torus_post_connect(int type, uint64_t name, unsigned number)
{
    torus_post_address_t address = torus_post_address(name, number);
    int fd                       = socket(AF_UNIX, type | TORUS_POST_FLAGS, 0);
    int error;

    if (fd < 0) {
        return -errno;
    }

    if (connect(fd, (struct sockaddr *)&address.sun, address.length) != 0) {
        error = errno;
        close(fd);
        return -error;
    }

    return fd;
}

/* By edge, so that what must wait for resources does not keep waking us. */
static int torus_post_watch(const torus_post_t *post, int fd)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};

    return epoll_ctl(post->epoll_fd, EPOLL_CTL_ADD, fd, &event);
}

static bool torus_post_is_own_user(int fd)
{
    socklen_t length = sizeof(struct ucred);
    struct ucred peer;

    return (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0) &&
           (peer.uid == geteuid());
}

int torus_post_open(torus_post_t *post, uint64_t name)
{
    int *bells = post->bell_fds;
    int error;

    *post = (torus_post_t){.epoll_fd  = epoll_create1(EPOLL_CLOEXEC),
                           .listen_fd = -1,
                           .bell_fds  = {-1, -1}};
    if ((post->epoll_fd < 0) ||
        torus_post_bind(SOCK_SEQPACKET, name, TORUS_POST_BOX,
                        &post->listen_fd) ||
        listen(post->listen_fd, SOMAXCONN) ||
        torus_post_bind(SOCK_DGRAM, name, TORUS_BELL_APPLICATION,
                        &bells[TORUS_BELL_APPLICATION]) ||
        torus_post_bind(SOCK_DGRAM, name, TORUS_BELL_SERVICE,
                        &bells[TORUS_BELL_SERVICE]) ||
        torus_post_watch(post, post->listen_fd) ||
        torus_post_watch(post, bells[TORUS_BELL_SERVICE])) {
        error = errno;
        torus_post_close(post);
        return error;
    }

    return 0;
}

static void torus_post_close_fd(int *fd_p)
{
    if (*fd_p >= 0) {
        close(*fd_p);
        *fd_p = -1;
    }
}

void torus_post_close(torus_post_t *post)
{
    while (post->tray_count > 0) {
        close(post->tray[--post->tray_count]);
    }

    torus_post_close_fd(&post->listen_fd);
    torus_post_close_fd(&post->bell_fds[TORUS_BELL_APPLICATION]);
    torus_post_close_fd(&post->bell_fds[TORUS_BELL_SERVICE]);
    torus_post_close_fd(&post->epoll_fd);
}

static int torus_post_write(int connection, const torus_letter_t *letter,
                            int fd)
{
    torus_envelope_t envelope;
    struct cmsghdr *control;

    torus_envelope_init(&envelope, letter, fd >= 0);
    control = CMSG_FIRSTHDR(&envelope.header);
    if (control != NULL) {
        control->cmsg_level = SOL_SOCKET;
        control->cmsg_type  = SCM_RIGHTS;
        control->cmsg_len   = CMSG_LEN(sizeof(fd));
        memcpy(CMSG_DATA(control), &fd, sizeof(fd));
    }

    if (sendmsg(connection, &envelope.header, MSG_NOSIGNAL) >= 0) {
        return 0;
    }

    switch (errno) {
    case EPIPE:
    case ECONNRESET:
        return ECONNREFUSED;
    case ETOOMANYREFS: /* This user's descriptors in flight */
        return EAGAIN;
    default:
        return errno;
    }
}

int torus_post_send(uint64_t name, const torus_letter_t *letter, int fd)
{
    int connection = torus_post_connect(SOCK_SEQPACKET, name, TORUS_POST_BOX);
    int error      = 0;

    if (connection < 0) {
        return -connection;
    }

    if (!torus_post_is_own_user(connection)) {
        error = ECONNREFUSED;
    } else if (letter != NULL) {
        error = torus_post_write(connection, letter, fd);
    }

    close(connection);
    return error;
}

/* Peeks, or a descriptor for which we have no room would be lost. */
static ssize_t torus_post_peek(int connection, torus_envelope_t *envelope,
                               torus_letter_t *letter)
{
    torus_envelope_init(envelope, letter, true);
    return recvmsg(connection, &envelope->header, MSG_PEEK | MSG_CMSG_CLOEXEC);
}

/* Returns 0 once done with a connection, EAGAIN if its letter is yet to come,
 * or ENOMEM if it must be read again. */
static int torus_post_read(int connection, torus_letter_reader_t reader,
                           void *arg)
{
    torus_envelope_t envelope;
    struct cmsghdr *control;
    torus_letter_t letter = {0};
    ssize_t length;
    bool taken;
    int fd = -1;

    /* Linux looks for a letter, and then for the end. A sender that writes and
     * closes in between seems to have sent nothing, until the second look. */
    length = torus_post_peek(connection, &envelope, &letter);
    if (length == 0) {
        length = torus_post_peek(connection, &envelope, &letter);
    }

    if (length < 0) {
        return ((errno == EAGAIN) || (errno == ENOMEM)) ? errno : 0;
    }

    control = CMSG_FIRSTHDR(&envelope.header);
    if ((control != NULL) && (control->cmsg_type == SCM_RIGHTS)) {
        memcpy(&fd, CMSG_DATA(control), sizeof(fd));
    } else if (envelope.header.msg_flags & MSG_CTRUNC) {
        return ENOMEM;
    }

    taken = (length != sizeof(letter)) || reader(arg, &letter, fd);
    torus_post_close_fd(&fd);
    return taken ? 0 : ENOMEM;
}

/* A sender has written each letter before it connects for the next, so reading
 * in the order of acceptance keeps each sender's order. */
static bool torus_post_read_tray(torus_post_t *post,
                                 torus_letter_reader_t reader, void *arg)
{
    unsigned i, kept = 0;
    int error = 0;

    for (i = 0; i < post->tray_count; ++i) {
        if (error != ENOMEM) {
            error = torus_post_read(post->tray[i], reader, arg);
        }

        if (error == 0) {
            close(post->tray[i]);
        } else {
            torus_post_watch(post, post->tray[i]);
            post->tray[kept++] = post->tray[i];
        }
    }

    post->tray_count = kept;
    return error != ENOMEM;
}

bool torus_post_collect(torus_post_t *post, torus_letter_reader_t reader,
                        void *arg)
{
    struct epoll_event events[TORUS_POST_TRAY + 2];
    int fd;

    epoll_wait(post->epoll_fd, events, TORUS_POST_TRAY + 2, 0);
    torus_post_silence_bell(post, TORUS_BELL_SERVICE);

    while (torus_post_read_tray(post, reader, arg) &&
           (post->tray_count < TORUS_POST_TRAY)) {
        fd = accept4(post->listen_fd, NULL, NULL, TORUS_POST_FLAGS);
        if (fd < 0) {
            return errno == EAGAIN;
        }

        if (torus_post_is_own_user(fd)) {
            post->tray[post->tray_count++] = fd;
        } else {
            close(fd);
        }
    }

    return false;
}

bool torus_post_has_news(const torus_post_t *post)
{
    struct pollfd news = {.fd = post->epoll_fd, .events = POLLIN};

    return poll(&news, 1, 0) > 0;
}

void torus_post_ring_bell(const torus_post_t *post, uint64_t name,
                          torus_bell_t bell)
{
    torus_post_address_t address = torus_post_address(name, bell);
    int fd;

    if ((sendto(post->bell_fds[bell], "", 1, 0, (struct sockaddr *)&address.sun,
                address.length) >= 0) ||
        (errno != EAGAIN)) {
        return;
    }

    /* Either it is ringing already, or stopped peers hold our whole buffer */
    fd = torus_post_connect(SOCK_DGRAM, name, bell);
    if (fd >= 0) {
        send(fd, "", 1, 0);
        close(fd);
    }
}

void torus_post_silence_bell(const torus_post_t *post, torus_bell_t bell)
{
    struct mmsghdr rings[16] = {0};
    const int batch          = sizeof(rings) / sizeof(rings[0]);
    int total                = 0;

    while ((recvmmsg(post->bell_fds[bell], rings, batch, 0, NULL) == batch) &&
           (total < TORUS_POST_MAX_RINGS)) {
        total += batch;
    }
}

bool torus_post_is_vacant(uint64_t name)
{
    int fd = torus_post_connect(SOCK_DGRAM, name, TORUS_BELL_SERVICE);

    if (fd >= 0) {
        close(fd);
    }

    return fd == -ECONNREFUSED;
}
