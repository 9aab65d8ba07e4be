/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Field cases at the level of UCT, between two workers of one process. On the
 * emulator, set UCX_TORUS_NODE=worker.
 *
 * uct_field DEVICE parts|short_pack|replies|last_flush|sender_dies
 */

#include "uct_side.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNT(_array) (sizeof(_array) / sizeof((_array)[0]))

/* Sends, with progress on both sides while there is no room. */
#define RETRY(_result, _call) \
    while (((_result) = (_call)) == UCS_ERR_NO_RESOURCE) { \
        progress(); \
    }

enum {
    AM_DATA,
    AM_REQUEST
};

enum {
    SOURCE_SIZE = 1 << 17, /* Two of the longest message, and more */
    REQUESTS    = 1000,    /* Their replies overfill any queue */
    STREAM      = 500      /* Messages from each sender */
};

/* A part of the source. */
typedef struct {
    size_t offset, length;
} span_t;

static domain_t domain;
static const char *device;
static side_t near, far;

static char source[SOURCE_SIZE], expected[SOURCE_SIZE];
static size_t expected_length, sent, received, total;


static void progress(void)
{
    uct_worker_progress(near.worker);
    uct_worker_progress(far.worker);
}

static ucs_status_t on_data(void *arg, void *data, size_t size, unsigned flags)
{
    (void)arg, (void)flags;
    if ((size != expected_length) || (memcmp(data, expected, size) != 0)) {
        errx(1, "message %zu of %zu bytes came wrong, as %zu bytes", received,
             expected_length, size);
    }
    ++received;
    total += size;
    return UCS_OK;
}

static void expect(span_t first, span_t second)
{
    memcpy(expected, source + first.offset, first.length);
    memcpy(expected + first.length, source + second.offset, second.length);
    expected_length = first.length + second.length;
}

static void await_arrival(size_t count)
{
    for (sent += count; received < sent;) {
        progress();
    }
}

static void flush(uct_ep_h ep)
{
    ucs_status_t status;

    do {
        progress();
        status = uct_ep_flush(ep, UCT_FLUSH_FLAG_LOCAL, NULL);
    } while ((status == UCS_INPROGRESS) || (status == UCS_ERR_NO_RESOURCE));
    CHECK(status);
}

static void flush_and_destroy(uct_ep_h ep)
{
    flush(ep);
    uct_ep_destroy(ep);
}

static void send_parts(uct_ep_h ep, span_t header, span_t payload)
{
    size_t half     = payload.length / 2;
    uct_iov_t iov[] = {{source + header.offset, header.length, NULL, 0, 1},
                       {source + payload.offset, half, NULL, 0, 1},
                       {NULL, 0, NULL, 0, 1},
                       {source + payload.offset + half, payload.length - half,
                        NULL, 0, 1}};
    ucs_status_t status;

    expect(header, payload);
    RETRY(status, uct_ep_am_short_iov(ep, AM_DATA, iov, COUNT(iov)));
    CHECK(status);
    RETRY(status, uct_ep_am_zcopy(ep, AM_DATA, iov[0].buffer, header.length,
                                  iov + 1, COUNT(iov) - 1, 0, NULL));
    CHECK(status);
    await_arrival(2);
}

/* A header in one buffer and a payload in others arrive joined. */
static void test_parts(void)
{
    const size_t headers[] = {0, 1, 7, 8, 24, 65, near.attr.cap.am.max_hdr};
    uct_ep_h ep            = side_connect(&near, side_address(&far));

    for (size_t i = 0; i < COUNT(headers); ++i) {
        span_t header = {SOURCE_SIZE / 2, headers[i]};
        size_t room   = near.attr.cap.am.max_zcopy - header.length;

        for (size_t length = 0; length < room; length += 1 + (length / 8)) {
            send_parts(ep, header, (span_t){i, length});
        }
        send_parts(ep, header, (span_t){i, room});
    }
    flush_and_destroy(ep);
}

static size_t pack_expected(void *destination, void *arg)
{
    (void)arg;
    memcpy(destination, expected, expected_length);
    return expected_length;
}

static ssize_t send_expected(uct_ep_h ep)
{
    return uct_ep_am_bcopy(ep, AM_DATA, pack_expected, NULL, 0);
}

static void send_packed(uct_ep_h ep)
{
    ssize_t length;

    RETRY(length, send_expected(ep));
    if (length != (ssize_t)expected_length) {
        errx(1, "packed %zu bytes, but was told %zd", expected_length, length);
    }
}

/* A pack callback may return any length up to what it was offered. */
static void test_short_pack(void)
{
    uct_ep_h ep = side_connect(&near, side_address(&far));

    for (size_t length = 0; length <= near.attr.cap.am.max_bcopy; ++length) {
        expect((span_t){length, length}, (span_t){0, 0});
        send_packed(ep);
        await_arrival(1);
    }
    flush_and_destroy(ep);
}

static uct_pending_req_t held_replies[REQUESTS];
static size_t requests, held;
static uct_ep_h reply_ep;

static ucs_status_t send_reply(uct_pending_req_t *request)
{
    ssize_t length = send_expected(reply_ep);

    (void)request;
    return (length < 0) ? (ucs_status_t)length : UCS_OK;
}

static ucs_status_t on_request(void *arg, void *data, size_t size,
                               unsigned flags)
{
    uct_pending_req_t *request = &held_replies[requests++];
    ucs_status_t status;

    (void)arg, (void)data, (void)size, (void)flags;
    request->func = send_reply;
    while ((status = send_reply(request)) == UCS_ERR_NO_RESOURCE) {
        if (uct_ep_pending_add(reply_ep, request, 0) == UCS_OK) {
            ++held;
            return UCS_OK;
        }
    }
    CHECK(status);
    return UCS_OK;
}

/* A handler replies, while the asker takes no reply until it has asked all. */
static void test_replies(void)
{
    uct_ep_h ep = side_connect(&near, side_address(&far));
    ucs_status_t status;

    reply_ep = side_connect(&far, side_address(&near));
    CHECK(uct_iface_set_am_handler(far.iface, AM_REQUEST, on_request, NULL, 0));
    expect((span_t){0, far.attr.cap.am.max_bcopy}, (span_t){0, 0});
    for (int i = 0; i < REQUESTS; ++i) {
        RETRY(status, uct_ep_am_short(ep, AM_REQUEST, 0, NULL, 0));
        CHECK(status);
    }
    while (requests < REQUESTS) {
        uct_worker_progress(far.worker);
    }
    if (held == 0) {
        errx(1, "the queue never filled");
    }

    await_arrival(REQUESTS);
    flush_and_destroy(reply_ep);
    flush_and_destroy(ep);
}

/* For each N up to twice the window: send N, flush, close. */
static void test_last_flush(void)
{
    uct_ep_h ep   = side_connect(&near, side_address(&far));
    size_t window = 0;

    expect((span_t){0, near.attr.cap.am.max_bcopy}, (span_t){0, 0});
    send_packed(ep);
    await_arrival(1);
    while (send_expected(ep) >= 0) {
        ++window;
    }
    flush_and_destroy(ep);
    await_arrival(window);

    for (size_t count = 0; count <= 2 * (window + 1); ++count) {
        ep = side_connect(&near, side_address(&far));
        for (size_t i = 0; i < count; ++i) {
            send_packed(ep);
        }
        flush_and_destroy(ep);
        await_arrival(count);
    }
    printf("the window is %zu messages\n", window);
}

static size_t pack_half_and_die(void *destination, void *arg)
{
    (void)arg;
    memset(destination, 0, expected_length / 2);
    raise(SIGKILL);
    return 0;
}

/* The receiver's address comes on the standard input. */
static uct_ep_h send_to_parent(size_t count)
{
    address_t address;
    uct_ep_h ep;

    if (read(STDIN_FILENO, &address, sizeof(address)) != sizeof(address)) {
        errx(1, "no address");
    }
    ep = side_connect(&near, address);
    expect((span_t){0, near.attr.cap.am.max_bcopy}, (span_t){0, 0});
    for (size_t i = 0; i < count; ++i) {
        send_packed(ep);
    }
    return ep;
}

static void run_sender(void)
{
    flush_and_destroy(send_to_parent(STREAM));
}

static void run_dying_sender(void)
{
    uct_ep_h ep = send_to_parent(STREAM / 2);
    ssize_t length;

    /* So that the receiver knows how many messages to expect */
    flush(ep);
    RETRY(length, uct_ep_am_bcopy(ep, AM_DATA, pack_half_and_die, NULL, 0));
}

static pid_t start_sender(const char *role)
{
    address_t address = side_address(&far);
    int ends[2];
    pid_t pid;

    if ((pipe2(ends, O_CLOEXEC) != 0) ||
        (write(ends[1], &address, sizeof(address)) < 0) ||
        ((pid = fork()) < 0)) {
        err(1, "cannot start a sender");
    } else if (pid == 0) {
        dup2(ends[0], STDIN_FILENO);
        execl("/proc/self/exe", "uct_field", device, role, NULL);
        _exit(1);
    }
    close(ends[0]);
    close(ends[1]);
    return pid;
}

static void await_sender(pid_t pid, int expected_status)
{
    int status;

    while (waitpid(pid, &status, WNOHANG) != pid) {
        progress();
    }
    if (status != expected_status) {
        errx(1, "a sender ended with status %#x", status);
    }
}

/* One of three senders dies within a write; the others and a newcomer finish.
 */
static void test_sender_dies(void)
{
    pid_t first = start_sender("sender"), second = start_sender("sender");

    expect((span_t){0, far.attr.cap.am.max_bcopy}, (span_t){0, 0});
    await_sender(start_sender("dying_sender"), W_EXITCODE(0, SIGKILL));
    await_sender(start_sender("sender"), 0);
    await_sender(first, 0);
    await_sender(second, 0);
    await_arrival((3 * STREAM) + (STREAM / 2));
}

static const struct {
    const char *name;
    void (*run)(void);
} tests[] = {{"parts", test_parts},
             {"short_pack", test_short_pack},
             {"replies", test_replies},
             {"last_flush", test_last_flush},
             {"sender_dies", test_sender_dies},
             {"sender", run_sender},
             {"dying_sender", run_dying_sender}};

int main(int argc, char **argv)
{
    size_t test = 0;

    while ((argc != 3) || (strcmp(argv[2], tests[test].name) != 0)) {
        if (++test == COUNT(tests)) {
            errx(2, "usage: uct_field DEVICE TEST");
        }
    }
    for (size_t i = 0; i < SOURCE_SIZE; ++i) {
        source[i] = (char)random();
    }

    device = argv[1];
    domain_open(&domain);
    side_open(&near, &domain, device, on_data);
    side_open(&far, &domain, device, on_data);
    tests[test].run();
    side_close(&far);
    side_close(&near);
    domain_close(&domain);
    if (total > 0) {
        printf("passed: bytes=%zu\n", total);
    }
    return 0;
}
