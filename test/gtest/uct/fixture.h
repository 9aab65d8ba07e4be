/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_TEST_UCT_FIXTURE_H_
#define TORUS_TEST_UCT_FIXTURE_H_

/* The transport as its users see it: through UCT's API, on either device. */

#include <uct/api/uct.h>

#include <atomic>
#include <functional>
#include <gtest/gtest.h>
#include <map>
#include <memory>
#include <string>
#include <vector>

#define ASSERT_OK(_status) ASSERT_EQ(UCS_OK, _status)
#define EXPECT_OK(_status) EXPECT_EQ(UCS_OK, _status)

constexpr uint8_t AM_ID = 3;

using bytes = std::vector<uint8_t>;


/* Of the 2x2x2 torus that the fabric's nodes are on. */
const char *emulator_path(bool lossless);

/* Bytes that differ between seeds and between places. */
bytes pattern(size_t length, unsigned seed);

/* Ends the test if setting it up fails. */
void require(ucs_status_t status);

/* Repeats a step until it returns true; false if that takes too long. */
bool eventually(const std::function<bool()> &step);

/* Repeats a step for a while, in which something must not happen. */
void for_a_while(const std::function<void()> &step, int milliseconds = 50);


struct address {
    uint8_t device[64];
    uint8_t iface[64];
};


struct node_options {
    std::map<std::string, std::string> config;
    size_t headroom        = 0;
    size_t alignment       = 0;
    size_t align_offset    = 0;
    bool handles_errors    = true;
    ucs_async_mode_t async = UCS_ASYNC_MODE_THREAD_MUTEX;
};


/* A memory domain, a worker and an interface. On the fabric, each is on another
 * node of an emulated torus. Throws the status if it cannot be opened. */
class node {
public:
    explicit node(const std::string &device, const node_options &options = {});
    node(const node &) = delete;
    ~node();

    uct_ep_h connect(const address &peer) const;

    unsigned progress() const
    {
        return uct_worker_progress(worker);
    }

    /* Progresses until an operation is accepted, and returns its status. */
    ucs_status_t retry(const std::function<ucs_status_t()> &operation) const;

    /* A message of 8 bytes. */
    ucs_status_t send(uct_ep_h ep, uint64_t number) const;

    /* Sends the numbers from 0 until it is refused, and returns how many. */
    static uint64_t fill(uct_ep_h ep);

    ucs_status_t flush(uct_ep_h ep) const;

    /* Arms the interface, and progresses only while that is refused. */
    void arm() const;

    bool is_woken(int milliseconds) const;

    ucs_async_context_t *async = nullptr;
    uct_worker_h worker        = nullptr;
    uct_md_h md                = nullptr;
    uct_iface_h iface          = nullptr;
    uct_iface_attr_t attr      = {};
    address addr               = {};
    std::vector<uint64_t> received; /* The first 8 bytes of each message */
    std::vector<ucs_status_t> errors;

private:
    void open_iface(const std::string &device, const node_options &options);
    void close();
};


/* A remote key as it travels: see uct_torus_packed_rkey_t. */
struct packed_key {
    uint64_t secret;
    uint64_t address;
    uint64_t length;
    uint32_t rights;
    uint8_t rest[100];
};


class remote_key {
public:
    explicit remote_key(const packed_key &packed);
    remote_key(const remote_key &) = delete;
    ~remote_key();

    operator uct_rkey_t() const
    {
        return bundle.rkey;
    }

    ucs_status_t pointer(uint64_t remote_addr, void **pointer_p);

    uct_rkey_bundle_t bundle = {};
};


/* Zeroed memory that a node's peers can reach. */
class memory {
public:
    enum kind {
        REGISTERED,
        ALLOCATED
    };

    memory(const node &owner, size_t length, kind how = REGISTERED,
           unsigned rights = UCT_MD_MEM_ACCESS_ALL);
    memory(const memory &) = delete;
    ~memory();

    void deregister();

    uint64_t at(size_t offset = 0) const
    {
        return reinterpret_cast<uintptr_t>(data) + offset;
    }

    /* Read as a CPU that waits for a peer would. */
    uint64_t word(size_t index = 0) const
    {
        return __atomic_load_n(reinterpret_cast<uint64_t *>(data) + index,
                               __ATOMIC_ACQUIRE);
    }

    bytes contents() const
    {
        return {data, data + size};
    }

    uint8_t *data = nullptr;
    size_t size;
    packed_key packed = {};

private:
    uct_md_h md;
    uct_mem_h memh                    = nullptr;
    uct_allocated_memory_t allocation = {};
    bytes storage;
};


struct completion : uct_completion_t {
    completion() : uct_completion_t{[](uct_completion_t *) {}, 1, UCS_OK}
    {
    }

    /* The final status of an operation that returned this one. */
    ucs_status_t await(const node &initiator, ucs_status_t started);
};


/* A pending request that runs a function. */
struct request : uct_pending_req_t {
    explicit request(std::function<ucs_status_t()> operation);

    std::function<ucs_status_t()> run;
    std::atomic<bool> done{false};
};


uct_iov_t iov_of(bytes &buffer);

/* Starts a get that the target must serve, even on a crowded machine. */
ucs_status_t start_get(uct_ep_h ep, bytes &buffer, uint64_t remote_addr,
                       uct_rkey_t key, uct_completion_t *comp);


/* Its parameter is the device. Any error or warning that the test does not
 * take from the log fails it. */
class uct_fixture : public testing::TestWithParam<std::string> {
protected:
    void SetUp() override;
    void TearDown() override;

    static bool is_local()
    {
        return GetParam() == "local";
    }

    /* Whether the next entry in the log holds the text. */
    static testing::AssertionResult logged(const std::string &text);
};


/* Node a, with an endpoint to node b. */
class uct_pair : public uct_fixture {
protected:
    void SetUp() override;
    void TearDown() override;

    bool progress_until(const std::function<bool()> &condition);

    std::unique_ptr<node> a, b;
    uct_ep_h ep = nullptr;
};


/* The last two are the fabric again: on a torus like Blue Gene's, and with a
 * NIC that has one route and neither wake-ups nor gather. */
#define ON_BOTH_DEVICES(_suite) \
    INSTANTIATE_TEST_SUITE_P(, _suite, \
                             testing::Values("local", "fabric", "lossless", \
                                             "plain"), \
                             [](const auto &info) { return info.param; })

#endif
