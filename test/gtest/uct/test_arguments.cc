/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Bad arguments and settings are refused with their cause, in every build. */

#include "fixture.h"

namespace {

class arguments : public uct_pair {
protected:
    static void expect_refusal(long status, const std::string &cause)
    {
        EXPECT_EQ(UCS_ERR_INVALID_PARAM, status) << cause;
        EXPECT_TRUE(logged(cause));
    }

    /* Nothing was sent, and the endpoint is none the worse. */
    void expect_endpoint_works()
    {
        ASSERT_OK(a->send(ep, 42));
        ASSERT_TRUE(progress_until([&] { return !b->received.empty(); }));
        EXPECT_EQ(std::vector<uint64_t>{42}, b->received);
        EXPECT_TRUE(a->errors.empty());
    }

    static void expect_open_fails(const std::string &device,
                                  const node_options &options,
                                  const std::string &cause)
    {
        EXPECT_THROW(node(device, options), std::runtime_error) << cause;
        EXPECT_TRUE(logged(cause));
    }
};

TEST_P(arguments, long_messages)
{
    const auto &limits = a->attr.cap.am;
    bytes data(limits.max_zcopy + 1);
    const uct_iov_t iov = iov_of(data);

    expect_refusal(uct_ep_am_short(ep, AM_ID, 0, data.data(),
                                   limits.max_short - 7),
                   "am_short length");
    expect_refusal(uct_ep_am_short(ep, AM_ID, 0, data.data(), UINT_MAX),
                   "am_short length");
    expect_refusal(uct_ep_am_short_iov(ep, AM_ID, &iov, 1),
                   "am_short_iov length");
    expect_refusal(uct_ep_am_zcopy(ep, AM_ID, nullptr, 0, &iov, 1, 0, nullptr),
                   "am_zcopy length");
    expect_refusal(uct_ep_am_zcopy(ep, AM_ID, data.data(), limits.max_hdr + 1,
                                   nullptr, 0, 0, nullptr),
                   "am_zcopy header length");
    expect_refusal(uct_ep_am_short(ep, UCT_AM_ID_MAX, 0, nullptr, 0),
                   "active message id");
    expect_endpoint_works();
}

TEST_P(arguments, long_accesses)
{
    const size_t length = a->attr.cap.put.max_short + 1;
    const memory target(*b, length);
    const remote_key key(target.packed);
    bytes data = pattern(length, 1);

    expect_refusal(uct_ep_put_short(ep, data.data(), length, target.at(), key),
                   "put_short length");
    expect_refusal(uct_ep_get_short(ep, data.data(), length, target.at(), key),
                   "get_short length");
    expect_refusal(uct_ep_get_bcopy(ep, nullptr, nullptr, length, target.at(),
                                    key, nullptr),
                   "get_bcopy length");
    expect_endpoint_works();
    EXPECT_EQ(bytes(length), target.contents());
}

TEST_P(arguments, too_many_buffers)
{
    const memory target(*b, 64);
    const remote_key key(target.packed);
    bytes data(1);
    const std::vector<uct_iov_t> iov(a->attr.cap.put.max_iov + 1, iov_of(data));

    expect_refusal(uct_ep_am_short_iov(ep, AM_ID, iov.data(), iov.size()),
                   "iovcnt");
    expect_refusal(uct_ep_put_zcopy(ep, iov.data(), iov.size(), target.at(),
                                    key, nullptr),
                   "iovcnt");
    expect_refusal(uct_ep_get_zcopy(ep, iov.data(), iov.size(), target.at(),
                                    key, nullptr),
                   "iovcnt");
    expect_endpoint_works();
}

TEST_P(arguments, accesses_outside_the_key)
{
    const uct_pack_callback_t pack = [](void *buffer, void *) -> size_t {
        memset(buffer, 1, 8);
        return 8;
    };
    const uint64_t word = 1;

    for (const auto how : {memory::REGISTERED, memory::ALLOCATED}) {
        const memory target(*b, 65536, how);
        const remote_key key(target.packed);

        for (const uint64_t place :
             {target.at() - 1, target.at(target.size - 7), UINT64_MAX - 3}) {
            expect_refusal(uct_ep_put_short(ep, &word, 8, place, key),
                           "outside the remote key");
            expect_refusal(uct_ep_put_bcopy(ep, pack, nullptr, place, key),
                           "outside the remote key");
        }

        EXPECT_OK(a->flush(ep));
        EXPECT_EQ(bytes(target.size), target.contents());
    }
    expect_endpoint_works();
}

TEST_P(arguments, accesses_without_the_right)
{
    const memory target(*b, 8, memory::REGISTERED,
                        UCT_MD_MEM_ACCESS_REMOTE_GET);
    const remote_key key(target.packed);
    uint64_t word = 1;

    expect_refusal(uct_ep_put_short(ep, &word, 8, target.at(), key),
                   "does not permit");
    expect_refusal(uct_ep_atomic64_post(ep, UCT_ATOMIC_OP_ADD, 1, target.at(),
                                        key),
                   "does not permit");
    expect_refusal(uct_ep_get_short(ep, &word, 8, target.at(),
                                    UCT_INVALID_RKEY),
                   "needs a remote key");
    EXPECT_OK(uct_ep_get_short(ep, &word, 8, target.at(), key));
    EXPECT_EQ(0U, word);
}

TEST_P(arguments, bad_atomics)
{
    const memory target(*b, 16);
    const remote_key key(target.packed);

    expect_refusal(uct_ep_atomic64_post(ep, UCT_ATOMIC_OP_ADD, 1, target.at(4),
                                        key),
                   "misaligned");
    expect_refusal(uct_ep_atomic32_post(ep, UCT_ATOMIC_OP_LAST, 1, target.at(),
                                        key),
                   "unknown");
    expect_endpoint_works();
}

TEST_P(arguments, address_of_the_other_device)
{
    const node other(is_local() ? "fabric" : "local");

    EXPECT_THROW(a->connect(other.addr), std::runtime_error);
}

TEST_P(arguments, bad_settings)
{
    node_options options;

    expect_open_fails("eth0", options, "no device 'eth0'");
    for (const char *size : {"1023", "1m", "inf"}) {
        options.config = {{"SEG_SIZE", size}};
        expect_open_fails(GetParam(), options, "UCX_TORUS_SEG_SIZE");
    }

    options.config = {{"TIMEOUT", "0s"}};
    expect_open_fails(GetParam(), options, "UCX_TORUS_TIMEOUT");
    options.config = {{"RING_SIZE", "300k"}};
    expect_open_fails("local", options, "UCX_TORUS_RING_SIZE");
    options.config    = {};
    options.alignment = 48;
    expect_open_fails(GetParam(), options, "power of two");
}

ON_BOTH_DEVICES(arguments);

} // namespace
