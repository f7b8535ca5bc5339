// The calls that nfs_load makes, in NFS versions 3 and 4.2.
#pragma once

#include <filesystem>

#include "tests/bench/replay_client.h"

namespace rdmarpc::bench {

inline std::string opaque_at(std::string_view results, std::size_t offset) {
  return std::string(results.substr(offset + 4, word_at(results, offset)));
}

inline std::string results_of(ReplayClient& client, const std::string& call) {
  std::string all;
  client.run_all({&call, 1}, [&](std::size_t, std::string_view results) { all = results; });
  return all;
}

/// Most functions return a call. READ's results end with the data, and WRITE's as in version 3.
class NfsVersion {
 public:
  virtual ~NfsVersion() = default;
  [[nodiscard]] virtual std::string look_up(const std::string& directory,
                                            const std::string& name) const = 0;
  [[nodiscard]] virtual std::string handle_in(std::string_view results) const = 0;
  [[nodiscard]] virtual std::string get_attributes(const std::string& file) const = 0;
  /// Its low word.
  [[nodiscard]] virtual std::uint32_t file_id_in(std::string_view results) const = 0;
  /// Comes before reads and writes of that file.
  virtual void open(const std::string& /*file*/) {}
  [[nodiscard]] virtual std::string read(const std::string& file, std::size_t offset,
                                         std::size_t size) const = 0;
  [[nodiscard]] virtual std::string write(const std::string& file, std::size_t offset,
                                          const std::string& data) const = 0;
  [[nodiscard]] virtual std::string commit(const std::string& file) const = 0;

  std::string root;
};

class Version3 final : public NfsVersion {
 public:
  enum Number : std::uint8_t {
    kGetAttr = 1,
    kLookUp = 3,
    kRead = 6,
    kWrite = 7,
    kCreate = 8,
    kMkDir = 9,
    kCommit = 21
  };

  Version3(std::uint16_t mount_port, const std::string& path, std::uint32_t user) : user_(user) {
    ReplayClient mount(mount_port);
    root = opaque_at(results_of(mount, call_body(100005, 3, 1, user, xdr_opaque(path))), 0);
  }

  [[nodiscard]] std::string call(Number number, const std::string& handle,
                                 const std::string& rest = {}) const {
    return call_body(100003, 3, number, user_, xdr_opaque(handle) + rest);
  }
  [[nodiscard]] std::string look_up(const std::string& directory,
                                    const std::string& name) const override {
    return call(kLookUp, directory, xdr_opaque(name));
  }
  [[nodiscard]] std::string handle_in(std::string_view results) const override {
    return opaque_at(results, 0);
  }
  [[nodiscard]] std::string get_attributes(const std::string& file) const override {
    return call(kGetAttr, file);
  }
  [[nodiscard]] std::uint32_t file_id_in(std::string_view results) const override {
    return word_at(results, 56);
  }
  [[nodiscard]] std::string read(const std::string& file, std::size_t offset,
                                 std::size_t size) const override {
    return call(kRead, file, xdr_words({0, offset, size}));
  }
  [[nodiscard]] std::string write(const std::string& file, std::size_t offset,
                                  const std::string& data) const override {
    return call(kWrite, file, xdr_words({0, offset, data.size(), 0}) + xdr_opaque(data));
  }
  [[nodiscard]] std::string commit(const std::string& file) const override {
    return call(kCommit, file, xdr_words({0, 0, 0}));
  }

 private:
  std::uint32_t user_;
};

class Version4 final : public NfsVersion {
 public:
  Version4(ReplayClient& client, const std::filesystem::path& path, std::uint32_t user)
      : client_(client), user_(user) {
    const std::string exchanged =
        results_of(client, compound(1, xdr_words({kExchangeId, 0, std::random_device()()}) +
                                           xdr_opaque("nfs_load") + xdr_words({0, 0, 0})));
    client_id_ = exchanged.substr(16, 8);
    const std::string channel =
        xdr_words({0, 1'049'600, 1'049'600, 4096, 8, ReplayClient::kSlots, 0});
    const std::string created = results_of(
        client, compound(1, xdr_words({kCreateSession}) + exchanged.substr(16, 12) +
                                xdr_words({0}) + channel + channel + xdr_words({0, 1, 0})));
    require(word_at(created, 60) == ReplayClient::kSlots, "the session has too few slots");
    client.use_session(created.substr(16, 16));
    root = opaque_at(
        results_of(client, compound(4, xdr_words({kReclaimComplete, 0, kPutRootFh, kGetFh}))), 24);
    for (const std::filesystem::path& name : path.relative_path())
      root = handle_in(results_of(client, look_up(root, name)));
  }

  [[nodiscard]] std::string look_up(const std::string& directory,
                                    const std::string& name) const override {
    return on(directory, xdr_words({kLookUp}) + xdr_opaque(name) + xdr_words({kGetFh}), 2);
  }
  [[nodiscard]] std::string handle_in(std::string_view results) const override {
    return opaque_at(results, kHeadBytes + 8);
  }
  /// Those that Linux asks for.
  [[nodiscard]] std::string get_attributes(const std::string& file) const override {
    return on(file, xdr_words({kGetAttr, 2, 0x0010'011a, 0x00b0'a23a}));
  }
  [[nodiscard]] std::uint32_t file_id_in(std::string_view results) const override {
    return word_at(results, kHeadBytes + 56);
  }
  void open(const std::string& file) override {
    const std::string both_ways_by_handle =
        xdr_words({kOpen, 0, 0x403, 0}) + client_id_ + xdr_opaque("owner") + xdr_words({0, 4});
    stateid_ = results_of(client_, on(file, both_ways_by_handle)).substr(kHeadBytes, 16);
  }
  [[nodiscard]] std::string read(const std::string& file, std::size_t offset,
                                 std::size_t size) const override {
    return on(file, xdr_words({kRead}) + stateid_ + xdr_words({0, offset, size}));
  }
  [[nodiscard]] std::string write(const std::string& file, std::size_t offset,
                                  const std::string& data) const override {
    return on(file, xdr_words({kWrite}) + stateid_ + xdr_words({0, offset, 0}) + xdr_opaque(data));
  }
  [[nodiscard]] std::string commit(const std::string& file) const override {
    return on(file, xdr_words({kCommit, 0, 0, 0}));
  }

 private:
  enum Number : std::uint8_t {
    kCommit = 5,
    kGetAttr = 9,
    kGetFh = 10,
    kLookUp = 15,
    kOpen = 18,
    kPutFh = 22,
    kPutRootFh = 24,
    kRead = 25,
    kWrite = 38,
    kExchangeId = 42,
    kCreateSession = 43,
    kReclaimComplete = 58
  };
  /// The number and status of PUTFH, and of the next operation.
  static constexpr std::size_t kHeadBytes = 16;

  [[nodiscard]] std::string compound(std::uint32_t count, const std::string& operations) const {
    return call_body(100003, 4, 1, user_, xdr_words({0, 2, count}) + operations);
  }
  [[nodiscard]] std::string on(const std::string& file, const std::string& operations,
                               std::uint32_t count = 1) const {
    return compound(2 + count, xdr_words({kPutFh}) + xdr_opaque(file) + operations);
  }

  ReplayClient& client_;
  std::uint32_t user_;
  std::string client_id_;
  std::string stateid_ = std::string(16, '\0');
};

}  // namespace rdmarpc::bench
