/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "rank.h"

#include <sanitizer/allocator_interface.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/random.h>

/* Operations in one run, each with a buffer of its own. */
#define FUZZ_MAX_OPERATIONS 32

/* UCX_TORUS_TIMEOUT, in the steps by which a run is wound up. */
#define FUZZ_TIMEOUT      "2s"
#define FUZZ_WIND_UP_STEP (250 * TORUS_MSEC)
#define FUZZ_WIND_UP_MAX  400

/* Beyond the windows of the few peers that a short input can be. */
#define FUZZ_HEAP_LIMIT (64 * UCS_MBYTE)


typedef struct {
    uct_completion_t super;
    void *buffer;
} fuzz_operation_t;


static struct {
    fuzz_rank_t shown;
    uct_worker_h worker;
    uct_md_h md;
    uct_iface_h iface;
    uct_ep_h ep;
    uct_rkey_bundle_t key;
    uint64_t key_start;
    bool has_key;
    void *memory[FUZZ_REGION_ALLOCATED];
    uct_mem_h handles[FUZZ_REGION_ALLOCATED];
    uct_allocated_memory_t allocation;
    fuzz_operation_t operations[FUZZ_MAX_OPERATIONS];
    unsigned started;
    unsigned unfinished;
    size_t heap_at_start;
    uint64_t now;
    uint64_t random;
} fuzz_rank;

static ucs_async_context_t *fuzz_async;
static bool fuzz_isolated;
static char fuzz_last_log[512];


/* fuzz.mk sends the transport's calls to these four. */

int fuzz_clock_gettime(clockid_t clock, struct timespec *time)
{
    fuzz_rank.now += TORUS_USEC;
    *time = torus_clock_until(fuzz_rank.now, 0);
    return 0;
}

ssize_t fuzz_getrandom(void *buffer, size_t length, unsigned flags)
{
    for (size_t i = 0; i < length; ++i) {
        /* Knuth's linear congruential generator */
        fuzz_rank.random       = (fuzz_rank.random * 6364136223846793005) + 1;
        ((uint8_t *)buffer)[i] = fuzz_rank.random >> 56;
    }

    return (ssize_t)length;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
int __wrap_torus_service_add(torus_client_t *client)
{
    return 0;
}

void __wrap_torus_service_remove(torus_client_t *client)
{
}
// NOLINTEND(bugprone-reserved-identifier)

static ucs_log_func_rc_t
fuzz_drop_log(const char *file, unsigned line, const char *function,
              ucs_log_level_t level, const ucs_log_component_config_t *config,
              const char *format, va_list arguments)
{
    vsnprintf(fuzz_last_log, sizeof(fuzz_last_log), format, arguments);
    return UCS_LOG_FUNC_RC_STOP;
}

int LLVMFuzzerInitialize(int *argc_p, char ***argv_p)
{
    fuzz_isolated = (unshare(CLONE_NEWNET) == 0) ||
                    (unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0);
    setenv("UCX_TORUS_TIMEOUT", FUZZ_TIMEOUT, 1);
    setenv("UCX_TORUS_LINGER", "0", 1);
    ucs_log_push_handler(fuzz_drop_log);
    return ucs_async_context_create(UCS_ASYNC_MODE_POLL, &fuzz_async);
}

bool fuzz_is_isolated(void)
{
    return fuzz_isolated;
}

static void fuzz_check(ucs_status_t status)
{
    if (status != UCS_OK) {
        fprintf(stderr, "cannot set up: %s: %s\n", ucs_status_string(status),
                fuzz_last_log);
        abort();
    }
}

static ucs_status_t fuzz_on_message(void *arg, void *data, size_t length,
                                    unsigned flags)
{
    fuzz_require(length <= UCT_TORUS_MAX_RECORD, "a message fits a record");
    memset(data, 0, length);
    return UCS_OK;
}

static ucs_status_t fuzz_on_error(void *arg, uct_ep_h ep, ucs_status_t status)
{
    return UCS_OK;
}

static void fuzz_on_completion(uct_completion_t *completion)
{
    fuzz_operation_t *operation = (fuzz_operation_t *)completion;

    fuzz_require(operation->buffer != NULL, "an operation completes once");
    free(operation->buffer);
    operation->buffer = NULL;
    --fuzz_rank.unfinished;
}

static void fuzz_rank_open_iface(const char *nic)
{
    static uct_iface_config_t *config;
    uct_torus_md_config_t md_config = {.node = {.nic = (char *)(nic ?: "udp"),
                                                .emulator = "",
                                                .place    = "0,0"}};
    uct_iface_params_t params       = {
                  .field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE |
                                UCT_IFACE_PARAM_FIELD_DEVICE |
                                UCT_IFACE_PARAM_FIELD_ERR_HANDLER,
                  .open_mode   = UCT_IFACE_OPEN_MODE_DEVICE,
                  .mode.device = {"torus", (nic != NULL) ? "fabric" : "local"},
                  .err_handler = fuzz_on_error};

    fuzz_check(uct_md_open(&uct_torus_component, "torus", &md_config.super,
                           &fuzz_rank.md));
    if (config == NULL) {
        fuzz_check(uct_md_iface_config_read(fuzz_rank.md, "torus", NULL, NULL,
                                            &config));
    }

    fuzz_check(uct_worker_create(fuzz_async, UCS_THREAD_MODE_SINGLE,
                                 &fuzz_rank.worker));
    fuzz_check(uct_iface_open(fuzz_rank.md, fuzz_rank.worker, &params, config,
                              &fuzz_rank.iface));
    for (unsigned id = 0; id < UCT_AM_ID_MAX; ++id) {
        fuzz_check(uct_iface_set_am_handler(fuzz_rank.iface, id,
                                            fuzz_on_message, NULL, 0));
    }

    fuzz_rank.shown.address =
            (fuzz_address_t){uct_torus_iface(fuzz_rank.iface)->device_addr,
                             uct_torus_iface(fuzz_rank.iface)->addr};
}

static void fuzz_rank_register(fuzz_region_t region, void *memory,
                               unsigned rights)
{
    fuzz_rank.memory[region] = memory;
    fuzz_check(uct_md_mem_reg(fuzz_rank.md, memory, FUZZ_REGION_SIZE, rights,
                              &fuzz_rank.handles[region]));
    fuzz_check(uct_md_mkey_pack(fuzz_rank.md, fuzz_rank.handles[region],
                                &fuzz_rank.shown.keys[region]));
}

static void fuzz_rank_deregister(fuzz_region_t region)
{
    if (fuzz_rank.memory[region] == NULL) {
        return;
    }

    fuzz_check(uct_md_mem_dereg(fuzz_rank.md, fuzz_rank.handles[region]));
    if (region != FUZZ_REGION_READ_ONLY) {
        free(fuzz_rank.memory[region]);
    }

    fuzz_rank.memory[region] = NULL;
}

static void fuzz_rank_allocate(void)
{
    uct_alloc_method_t method     = UCT_ALLOC_METHOD_MD;
    uct_mem_alloc_params_t params = {.field_mask =
                                             UCT_MEM_ALLOC_PARAM_FIELD_MDS |
                                             UCT_MEM_ALLOC_PARAM_FIELD_FLAGS,
                                     .flags = UCT_MD_MEM_ACCESS_ALL,
                                     .mds   = {&fuzz_rank.md, 1}};

    fuzz_check(uct_mem_alloc(FUZZ_REGION_SIZE, &method, 1, &params,
                             &fuzz_rank.allocation));
    fuzz_check(uct_md_mkey_pack(fuzz_rank.md, fuzz_rank.allocation.memh,
                                &fuzz_rank.shown.keys[FUZZ_REGION_ALLOCATED]));
}

const fuzz_rank_t *fuzz_rank_open(const char *nic)
{
    static const _Alignas(uint64_t) char constant[FUZZ_REGION_SIZE] = {1};

    memset(&fuzz_rank, 0, sizeof(fuzz_rank));
    fuzz_rank.now           = TORUS_SEC;
    fuzz_rank.heap_at_start = __sanitizer_get_current_allocated_bytes();
    fuzz_rank_open_iface(nic);
    fuzz_rank_register(FUZZ_REGION_OPEN, malloc(FUZZ_REGION_SIZE),
                       UCT_MD_MEM_ACCESS_ALL);
    fuzz_rank_register(FUZZ_REGION_READ_ONLY, (void *)constant,
                       UCT_MD_MEM_ACCESS_REMOTE_GET);
    fuzz_rank_register(FUZZ_REGION_PASSING, malloc(FUZZ_REGION_SIZE),
                       UCT_MD_MEM_ACCESS_ALL);
    if (nic == NULL) {
        fuzz_rank_allocate();
    }

    return &fuzz_rank.shown;
}

static void fuzz_rank_disconnect(void)
{
    if (fuzz_rank.ep != NULL) {
        uct_ep_destroy(fuzz_rank.ep);
        fuzz_rank.ep = NULL;
    }

    fuzz_require(fuzz_rank.unfinished == 0, "destroying an endpoint cancels");
}

void fuzz_rank_connect(const fuzz_address_t *address)
{
    uct_ep_params_t params = {.field_mask = UCT_EP_PARAM_FIELD_IFACE |
                                            UCT_EP_PARAM_FIELD_DEV_ADDR |
                                            UCT_EP_PARAM_FIELD_IFACE_ADDR,
                              .iface      = fuzz_rank.iface,
                              .dev_addr   = (const void *)&address->device,
                              .iface_addr = (const void *)&address->iface};

    fuzz_rank_disconnect();
    uct_iface_is_reachable(fuzz_rank.iface, params.dev_addr, params.iface_addr);
    if (uct_ep_create(&params, &fuzz_rank.ep) != UCS_OK) {
        fuzz_rank.ep = NULL;
    }
}

static void fuzz_rank_release_key(void)
{
    if (fuzz_rank.has_key) {
        uct_rkey_release(&uct_torus_component, &fuzz_rank.key);
    }
}

void fuzz_rank_use_key(const uct_torus_packed_rkey_t *key)
{
    fuzz_rank_release_key();
    fuzz_check(uct_rkey_unpack(&uct_torus_component, key, &fuzz_rank.key));
    fuzz_rank.has_key   = true;
    fuzz_rank.key_start = key->extent.address;
}

static void fuzz_rank_check_heap(void)
{
    fuzz_require(__sanitizer_get_current_allocated_bytes() <
                         (fuzz_rank.heap_at_start + FUZZ_HEAP_LIMIT),
                 "memory stays bounded");
}

void fuzz_rank_progress(void)
{
    uct_iface_progress(fuzz_rank.iface);
}

/* As the service thread does when the application stays away. */
static void fuzz_rank_serve(void)
{
    uct_torus_iface_t *iface = uct_torus_iface(fuzz_rank.iface);

    uct_torus_iface_lock(iface);
    iface->client.ops->serve(&iface->client, torus_clock_now());
    uct_torus_iface_unlock(iface);
    torus_service_ask_attention(&iface->client);
}

static ucs_status_t fuzz_rank_post(fuzz_input_t *input, const uct_iov_t *iov,
                                   uct_completion_t *completion)
{
    uint64_t remote = fuzz_rank.key_start + fuzz_slip(input);
    uct_rkey_t key  = fuzz_rank.key.rkey;
    uct_ep_h ep     = fuzz_rank.ep;
    void *pointer;

    switch (fuzz_byte(input) % 9) {
    case 0:
        return uct_ep_am_short(ep, 0, 0, iov->buffer, iov->length);
    case 1:
        return uct_ep_put_short(ep, iov->buffer, iov->length, remote, key);
    case 2:
        return uct_ep_put_zcopy(ep, iov, 1, remote, key, completion);
    case 3:
        return uct_ep_get_zcopy(ep, iov, 1, remote, key, completion);
    case 4:
        return uct_ep_atomic32_post(ep, UCT_ATOMIC_OP_ADD, 1, remote, key);
    case 5:
        return uct_ep_atomic64_fetch(ep, UCT_ATOMIC_OP_SWAP, 1, iov->buffer,
                                     remote, key, completion);
    case 6:
        return uct_ep_flush(ep, 0, completion);
    case 7:
        return uct_ep_fence(ep, 0);
    default:
        if (uct_rkey_ptr(&uct_torus_component, &fuzz_rank.key, remote,
                         &pointer) == UCS_OK) {
            *(volatile char *)pointer = 1;
        }
        return uct_ep_check(ep, 0, NULL);
    }
}

static void fuzz_rank_start(fuzz_input_t *input)
{
    uct_iov_t iov = {.length = sizeof(uint64_t) + fuzz_size(input, 19),
                     .count  = 1};
    fuzz_operation_t *operation;

    if ((fuzz_rank.ep == NULL) || (fuzz_rank.started == FUZZ_MAX_OPERATIONS)) {
        return;
    }

    iov.buffer = malloc(iov.length);
    operation  = &fuzz_rank.operations[fuzz_rank.started++];
    *operation = (fuzz_operation_t){{fuzz_on_completion, 1, UCS_OK},
                                    iov.buffer};
    ++fuzz_rank.unfinished;
    if (fuzz_rank_post(input, &iov, &operation->super) != UCS_INPROGRESS) {
        fuzz_on_completion(&operation->super);
    }
}

void fuzz_rank_act(fuzz_input_t *input)
{
    switch (fuzz_byte(input) % 16) {
    case 0 ... 4:
        fuzz_rank_progress();
        break;
    case 5 ... 6:
        fuzz_rank_serve();
        break;
    case 7:
        fuzz_rank.now += fuzz_size(input, 38);
        fuzz_rank_serve();
        break;
    case 8:
        fuzz_rank_deregister(FUZZ_REGION_PASSING);
        break;
    case 9:
        fuzz_rank_disconnect();
        break;
    default:
        fuzz_rank_start(input);
    }

    fuzz_rank_check_heap();
}

void fuzz_rank_close(void)
{
    for (unsigned steps = 0; fuzz_rank.unfinished > 0; ++steps) {
        fuzz_require(steps < FUZZ_WIND_UP_MAX, "every operation ends");
        fuzz_rank.now += FUZZ_WIND_UP_STEP;
        fuzz_rank_serve();
        while (uct_iface_progress(fuzz_rank.iface) > 0) {
        }
    }

    fuzz_rank_check_heap();
    fuzz_rank_disconnect();
    fuzz_rank_release_key();
    uct_iface_close(fuzz_rank.iface);
    for (fuzz_region_t region = 0; region < FUZZ_REGION_ALLOCATED; ++region) {
        fuzz_rank_deregister(region);
    }

    if (fuzz_rank.allocation.address != NULL) {
        uct_mem_free(&fuzz_rank.allocation);
    }

    uct_md_close(fuzz_rank.md);
    uct_worker_destroy(fuzz_rank.worker);
}
