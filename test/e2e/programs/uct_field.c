/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Field cases at the level of UCT, between two workers of one process. On the
 * emulator, set UCX_TORUS_NODE=worker.
 *
 * uct_field DEVICE parts|short_pack|replies|last_flush|endpoints
 */

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uct/api/uct.h>

#define COUNT(_array) (sizeof(_array) / sizeof((_array)[0]))

#define CHECK(_call) check((_call), #_call)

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
    ENDPOINTS   = 2000
};

typedef struct {
    uct_worker_h worker;
    uct_iface_h iface;
    uct_iface_attr_t attr;
} side_t;

/* A part of the source. */
typedef struct {
    size_t offset, length;
} span_t;

static ucs_async_context_t *async;
static uct_md_h md;
static const char *device;
static side_t near, far;

static char source[SOURCE_SIZE], expected[SOURCE_SIZE];
static size_t expected_length, sent, received, total;


static void check(ucs_status_t status, const char *call)
{
    if (UCS_STATUS_IS_ERR(status)) {
        errx(1, "%s: %s", call, ucs_status_string(status));
    }
}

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

static void md_open(void)
{
    uct_component_attr_t attr = {.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};
    uct_component_h *components;
    uct_md_config_t *config;
    unsigned count;

    CHECK(uct_query_components(&components, &count));
    for (unsigned i = 0; i < count; ++i) {
        CHECK(uct_component_query(components[i], &attr));
        if (strcmp(attr.name, "torus") == 0) {
            CHECK(uct_md_config_read(components[i], NULL, NULL, &config));
            CHECK(uct_md_open(components[i], "torus", config, &md));
            uct_config_release(config);
        }
    }
    uct_release_component_list(components);
    if (md == NULL) {
        errx(1, "torus is not loaded");
    }
}

static void side_open(side_t *side)
{
    uct_iface_params_t params = {.field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE |
                                               UCT_IFACE_PARAM_FIELD_DEVICE,
                                 .open_mode   = UCT_IFACE_OPEN_MODE_DEVICE,
                                 .mode.device = {.tl_name  = "torus",
                                                 .dev_name = device}};
    uct_iface_config_t *config;

    CHECK(uct_worker_create(async, UCS_THREAD_MODE_SINGLE, &side->worker));
    CHECK(uct_md_iface_config_read(md, "torus", NULL, NULL, &config));
    CHECK(uct_iface_open(md, side->worker, &params, config, &side->iface));
    uct_config_release(config);
    CHECK(uct_iface_query(side->iface, &side->attr));
    CHECK(uct_iface_set_am_handler(side->iface, AM_DATA, on_data, NULL, 0));
    uct_iface_progress_enable(side->iface,
                              UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
}

static void side_close(side_t *side)
{
    uct_iface_close(side->iface);
    uct_worker_destroy(side->worker);
}

static uct_ep_h side_connect(side_t *from, side_t *to)
{
    uint64_t device_address[8], iface_address[8]; /* UCP's limit is 63 bytes */
    uct_ep_params_t params = {.field_mask = UCT_EP_PARAM_FIELD_IFACE |
                                            UCT_EP_PARAM_FIELD_DEV_ADDR |
                                            UCT_EP_PARAM_FIELD_IFACE_ADDR,
                              .iface      = from->iface,
                              .dev_addr   = (void *)device_address,
                              .iface_addr = (void *)iface_address};
    uct_ep_h ep;

    CHECK(uct_iface_get_device_address(to->iface, (void *)device_address));
    CHECK(uct_iface_get_address(to->iface, (void *)iface_address));
    CHECK(uct_ep_create(&params, &ep));
    return ep;
}

static void flush_and_destroy(uct_ep_h ep)
{
    ucs_status_t status;

    do {
        progress();
        status = uct_ep_flush(ep, UCT_FLUSH_FLAG_LOCAL, NULL);
    } while ((status == UCS_INPROGRESS) || (status == UCS_ERR_NO_RESOURCE));
    CHECK(status);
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
    uct_ep_h ep            = side_connect(&near, &far);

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
    uct_ep_h ep = side_connect(&near, &far);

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
    uct_ep_h ep = side_connect(&near, &far);
    ucs_status_t status;

    reply_ep = side_connect(&far, &near);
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
    uct_ep_h ep   = side_connect(&near, &far);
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
        ep = side_connect(&near, &far);
        for (size_t i = 0; i < count; ++i) {
            send_packed(ep);
        }
        flush_and_destroy(ep);
        await_arrival(count);
    }
    printf("the window is %zu messages\n", window);
}

/* Endpoints cost no descriptors. */
static void test_endpoints(void)
{
    static uct_ep_h eps[ENDPOINTS];

    expect((span_t){0, sizeof(uint64_t)}, (span_t){0, 0});
    for (int i = 0; i < ENDPOINTS; ++i) {
        eps[i] = side_connect(&near, &far);
        send_packed(eps[i]);
    }
    await_arrival(ENDPOINTS);
    for (int i = 0; i < ENDPOINTS; ++i) {
        flush_and_destroy(eps[i]);
    }
}

static const struct {
    const char *name;
    void (*run)(void);
} tests[] = {{"parts", test_parts},
             {"short_pack", test_short_pack},
             {"replies", test_replies},
             {"last_flush", test_last_flush},
             {"endpoints", test_endpoints}};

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
    CHECK(ucs_async_context_create(UCS_ASYNC_MODE_THREAD_SPINLOCK, &async));
    md_open();
    side_open(&near);
    side_open(&far);
    tests[test].run();
    side_close(&far);
    side_close(&near);
    uct_md_close(md);
    ucs_async_context_destroy(async);
    printf("passed: bytes=%zu\n", total);
    return 0;
}
