// What generated code uses to encode and decode rpcgen's C structs. Applications need none of it.
// libtirpc's routines are not used: they allocate whatever length a peer claims, and recurse.
#pragma once

#include <bit>
#include <cstring>
#include <initializer_list>
#include <type_traits>

#include <rdmarpc/call.h>
#include <rdmarpc/request.h>

namespace rdmarpc::xdr {

/// Nested arrays and pointers. A struct whose last field points to its own type is not nested.
inline constexpr std::uint32_t kMaxDepth = 500;
/// Pointers in one message, and so the entries of its lists.
inline constexpr std::uint32_t kMaxNodes = 500'000;

/// For sizes: it stops growing long before it could overflow.
constexpr std::uint64_t times(std::uint64_t count, std::uint64_t size) {
  constexpr std::uint64_t kHuge = std::uint64_t{1} << 31;
  return std::min(std::min(count, kHuge) * std::min(size, kHuge), kHuge);
}

/// What is alike in both directions. Failure is sticky.
template <typename Self, typename Stream>
class Coder {
 public:
  [[nodiscard]] bool ok() const { return stream_->ok(); }
  bool require(bool condition) { return stream_->require(condition); }

  template <typename T, typename Code>
  void each(T* items, std::size_t count, Code code) {
    if (require(++depth_ <= kMaxDepth)) {
      for (std::size_t i = 0; i < count && ok(); ++i) code(items[i]);
    }
    --depth_;
  }
  template <typename T, typename Code>
  void optional(T*& item, Code code) {
    if (T* const present = self().follow(item)) each(present, 1, code);
  }
  void net_object(auto& object) { self().opaque(object.n_bytes, object.n_len, 1024); }
  void des_key(auto& block) { self().fixed(block.c, sizeof block.c); }
  void net_buffer(auto& buffer) {
    self().word(buffer.maxlen);
    self().opaque(buffer.buf, buffer.len, buffer.maxlen);
  }
  /// RFC 5531, appendix A.
  void auth_sys(auto& who) {
    self().word(who.aup_time);
    self().string(who.aup_machname, 255);
    self().word(who.aup_uid);
    self().word(who.aup_gid);
    self().array(who.aup_gids, who.aup_len, 16, [&](auto& group) { self().word(group); });
  }
  void opaque_auth(auto& auth) {
    self().word(auth.oa_flavor);
    self().opaque(auth.oa_base, auth.oa_length, 400);
  }

  [[nodiscard]] Stream& stream() const { return *stream_; }

 protected:
  bool count_node() { return require(++nodes_ <= kMaxNodes); }

 private:
  friend Self;
  explicit Coder(Stream& stream) : stream_(&stream) {}

  Self& self() { return static_cast<Self&>(*this); }

  Stream* stream_;
  std::uint32_t depth_ = 0;
  std::uint32_t nodes_ = 0;
};

/// Never changes the values that it is given.
class Writer : public Coder<Writer, Encoder> {
 public:
  explicit Writer(Encoder& output) : Coder(output) {}

  template <typename T>
  void word(T value) {
    if constexpr (sizeof(T) > 4) {
      require(std::is_signed_v<T> ? std::in_range<std::int32_t>(value)
                                  : std::in_range<std::uint32_t>(value));
    }
    stream().u32(static_cast<std::uint32_t>(+value));
  }
  void hyper(auto value) { stream().u64(static_cast<std::uint64_t>(value)); }
  void boolean(auto value) { stream().boolean(value != 0); }
  void real(float value) { stream().u32(std::bit_cast<std::uint32_t>(value)); }
  void real(double value) { stream().u64(std::bit_cast<std::uint64_t>(value)); }
  template <typename T>
  void enumeration(T value, std::initializer_list<T> members) {
    require(std::ranges::find(members, value) != members.end());
    stream().u32(static_cast<std::uint32_t>(value));
  }

  void fixed(const char* data, std::size_t size) { stream().fixed(checked(data, size, size)); }
  void opaque(const void* data, std::size_t size, std::uint64_t limit) {
    stream().opaque(checked(data, size, limit));
  }
  void bulk_opaque(const char* data, std::size_t size, std::uint64_t limit) {
    stream().bulk(checked(data, size, limit));
  }
  void string(const char* text, std::uint64_t limit) { opaque(text, length(text), limit); }
  void bulk_string(const char* text, std::uint64_t limit) {
    bulk_opaque(text, length(text), limit);
  }

  template <typename T, typename Code>
  void array(T* items, std::uint32_t count, std::uint64_t limit, Code code) {
    require(count <= limit && (items != nullptr || count == 0));
    stream().u32(count);
    each(items, count, code);
  }
  template <typename T>
  T* follow(T* item) {
    stream().boolean(item != nullptr);
    return item != nullptr && count_node() ? item : nullptr;
  }

 private:
  std::size_t length(const char* text) { return require(text != nullptr) ? std::strlen(text) : 0; }
  Bytes checked(const void* data, std::size_t size, std::uint64_t limit) {
    if (!require(size <= limit && (data != nullptr || size == 0))) return {};
    return {static_cast<const std::byte*>(data), size};
  }
};

/// Opaques are borrowed from the message. All else goes into memory that belongs to the Request or
/// Reply, and that is bounded by the bytes really received.
template <typename Stream, typename Owner>
class Reader : public Coder<Reader<Stream, Owner>, Stream> {
  using Base = Coder<Reader, Stream>;

 public:
  using Base::stream;

  Reader(Stream& input, Owner& owner)
      : Base(input), owner_(&owner), allowance_(kAllowance + kExpansion * input.rest().size()) {}
  using Base::require;

  template <typename T>
  void word(T& value) {
    using Wire = std::conditional_t<std::is_signed_v<T>, std::int32_t, std::uint32_t>;
    value = static_cast<T>(static_cast<Wire>(stream().u32()));
  }
  template <typename T>
  void hyper(T& value) {
    value = static_cast<T>(stream().u64());
  }
  void boolean(auto& value) { value = stream().boolean() ? 1 : 0; }
  void real(float& value) { value = std::bit_cast<float>(stream().u32()); }
  void real(double& value) { value = std::bit_cast<double>(stream().u64()); }
  template <typename T>
  void enumeration(T& value, std::initializer_list<T> members) {
    const auto* const found = std::ranges::find(
        members, stream().u32(), [](T member) { return static_cast<std::uint32_t>(member); });
    if (require(found != members.end())) value = *found;
  }

  void fixed(char* data, std::size_t size) { copy(stream().fixed(size), data); }
  void opaque(auto*& data, std::uint32_t& size, std::uint64_t limit) {
    borrow(stream().opaque(limit), data, size);
  }
  void bulk_opaque(char*& data, std::uint32_t& size, std::uint64_t limit) {
    borrow(bulk(limit), data, size);
  }
  void string(char*& text, std::uint64_t limit) { text = terminated(stream().opaque(limit)); }
  void bulk_string(char*& text, std::uint64_t limit) { text = terminated(bulk(limit)); }

  template <typename T, typename Code>
  void array(T*& items, std::uint32_t& count, std::uint64_t limit, Code code) {
    count = stream().count(std::min<std::uint64_t>(limit, stream().rest().size() / 4));
    items = make<T>(count);
    this->each(items, count, code);
  }
  template <typename T>
  T* follow(T*& item) {
    return item = stream().boolean() && this->count_node() ? make<T>(1) : nullptr;
  }

  /// Zeroed. Null if `count` is 0, or on failure.
  template <typename T>
  T* make(std::size_t count) {
    // NOLINTNEXTLINE(*-sizeof-expression): an item may itself be a pointer.
    const std::size_t size = (count * sizeof(T) + kAlignment - 1) / kAlignment * kAlignment;
    if (!require(size <= allowance_) || size == 0) return nullptr;
    allowance_ -= size;
    if (size > room_.size()) {
      room_ = owner_->allocate(std::max(size, next_block_));
      next_block_ = std::min(4 * next_block_, kAllowance);
    }
    void* const memory = std::exchange(room_, room_.subspan(size)).data();
    return static_cast<T*>(std::memset(memory, 0, size));
  }

  /// Runs `release(value)` when the owner lets go of what was decoded. False on failure.
  bool release_later(void (*release)(void*), void* value) {
    if (releases_ == nullptr) {
      releases_ = make<Release>(1);
      if (releases_ == nullptr) return false;
      owner_->on_release([head = releases_] {
        for (Release* each = head->next; each != nullptr; each = each->next) each->run(each->value);
      });
    }
    auto* const added = make<Release>(1);
    if (added == nullptr) return false;
    *added = {std::exchange(releases_->next, added), release, value};
    return true;
  }

 private:
  struct Release {
    Release* next;
    void (*run)(void*);
    void* value;
  };

  /// C structs are larger than their XDR: a union is as large as its largest arm.
  static constexpr std::size_t kExpansion = 16;
  static constexpr std::size_t kAllowance = std::size_t{1} << 20;
  static constexpr std::size_t kAlignment = 8;

  static void copy(Bytes from, char* to) {
    if (!from.empty()) std::memcpy(to, from.data(), from.size());
  }
  static void borrow(Bytes bytes, auto*& data, std::uint32_t& size) {
    data = const_cast<char*>(reinterpret_cast<const char*>(bytes.data()));
    size = static_cast<std::uint32_t>(bytes.size());
  }
  Bytes bulk(std::uint64_t limit) {
    if constexpr (std::is_same_v<Stream, Decoder>) {
      const Bytes data = stream().bulk_bytes();
      allowance_ += data.size();
      return require(data.size() <= limit) ? data : Bytes();
    } else {
      return stream().opaque(limit);
    }
  }
  /// A NUL inside would silently shorten the string.
  char* terminated(Bytes text) {
    require(std::ranges::find(text, std::byte{0}) == text.end());
    char* const made = make<char>(text.size() + 1);
    if (made != nullptr) copy(text, made);
    return made;
  }

  Owner* owner_;
  std::size_t allowance_;
  std::size_t next_block_ = 256;
  MutableBytes room_;
  Release* releases_ = nullptr;  ///< The head of a list, which is no entry itself.
};

template <typename T>
struct Codec {
  void (*encode)(Encoder& out, const T& value);
  /// These return null if the bytes do not decode.
  T* (*decode_args)(Request& request);
  T* (*decode_results)(Reply& reply);
};

template <typename T, typename Code, typename Stream, typename Owner>
T* decode(Stream& in, Owner& owner) {
  if constexpr (std::is_empty_v<T>) {
    static T nothing;
    return in.ok() ? &nothing : nullptr;
  }
  Reader reader(in, owner);
  T* const value = reader.template make<T>(1);
  if (value != nullptr) Code()(reader, *value);
  return in.ok() ? value : nullptr;
}

template <typename T, typename Code>
constexpr Codec<T> make_codec(Code /*code*/) {
  return {[](Encoder& out, const T& value) {
            Writer writer(out);
            Code()(writer, const_cast<T&>(value));
          },
          [](Request& request) { return decode<T, Code>(request.args(), request); },
          [](Reply& reply) {
            Decoder in = reply.results();
            return decode<T, Code>(in, reply);
          }};
}

}  // namespace rdmarpc::xdr
