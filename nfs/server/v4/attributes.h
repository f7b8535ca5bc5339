// Between version 4's attributes (RFC 5661, 5) and a FileSystem's. Owners are numbers in decimal,
// as AUTH_SYS has them.
#pragma once

#include <rdmarpc/nfs_file_system.h>

#include <bit>

#include "nfs/server/v4/values.h"

namespace rdmarpc::nfs::v4 {

/// A plain value.
class AttributeSet {
  // It is first, since clang needs its body before its callers'.
  template <typename Join>
  [[nodiscard]] constexpr AttributeSet join(AttributeSet other, Join function) const {
    std::ranges::transform(words_, other.words_, other.words_.begin(), function);
    return other;
  }

 public:
  static constexpr unsigned kEnd = 96;

  constexpr AttributeSet() = default;
  constexpr AttributeSet(std::initializer_list<attribute4> members) {
    for (const attribute4 member : members) add(member);
  }
  /// It leaves out those from kEnd on.
  explicit AttributeSet(const bitmap4& bitmap) {
    std::copy_n(bitmap.bitmap4_val, std::min<std::size_t>(bitmap.bitmap4_len, words_.size()),
                words_.begin());
  }

  constexpr void add(unsigned member) { words_.at(member / 32) |= 1U << member % 32; }
  [[nodiscard]] constexpr bool has(unsigned member) const {
    return (words_.at(member / 32) >> member % 32 & 1) != 0;
  }
  [[nodiscard]] constexpr bool empty() const { return *this == AttributeSet(); }
  [[nodiscard]] constexpr bool meets(AttributeSet other) const { return !(*this & other).empty(); }
  constexpr AttributeSet operator&(AttributeSet other) const { return join(other, std::bit_and()); }
  constexpr AttributeSet operator|(AttributeSet other) const { return join(other, std::bit_or()); }
  constexpr AttributeSet operator-(AttributeSet other) const {
    return join(other, [](unsigned ours, unsigned theirs) { return ours & ~theirs; });
  }
  friend constexpr bool operator==(const AttributeSet&, const AttributeSet&) = default;

  /// In ascending order.
  template <typename Visit>
  void for_each(Visit visit) const {
    for (unsigned index = 0; index < words_.size(); ++index) {
      for (unsigned rest = words_.at(index); rest != 0; rest &= rest - 1)
        visit(32 * index + static_cast<unsigned>(std::countr_zero(rest)));
    }
  }
  /// It points into this.
  [[nodiscard]] bitmap4 as_bitmap() const {
    auto size = static_cast<unsigned>(words_.size());
    while (size > 0 && words_.at(size - 1) == 0) --size;
    return {size, const_cast<unsigned*>(words_.data())};
  }

 private:
  std::array<unsigned, kEnd / 32> words_{};
};

/// These need FileSystem::get_limits(), and the next get_space().
inline constexpr AttributeSet kOfLimits{
    FATTR4_LINK_SUPPORT, FATTR4_SYMLINK_SUPPORT, FATTR4_CASE_INSENSITIVE, FATTR4_MAXFILESIZE,
    FATTR4_MAXLINK,      FATTR4_MAXNAME,         FATTR4_TIME_DELTA,       FATTR4_XATTR_SUPPORT};
inline constexpr AttributeSet kOfSpace{FATTR4_FILES_AVAIL, FATTR4_FILES_FREE, FATTR4_FILES_TOTAL,
                                       FATTR4_SPACE_AVAIL, FATTR4_SPACE_FREE, FATTR4_SPACE_TOTAL};
inline constexpr AttributeSet kTimesToSet{FATTR4_TIME_ACCESS_SET, FATTR4_TIME_MODIFY_SET};
inline constexpr AttributeSet kWriteOnly = kTimesToSet | AttributeSet{FATTR4_MODE_UMASK};

/// All that attributes are made from.
struct Subject {
  std::uint32_t minor_version = 0;
  std::chrono::seconds lease{};
  /// An export's id stands for its file system. The pseudo file system has none.
  std::optional<std::uint32_t> export_id{};
  Metadata file{};
  Bytes handle{};
  std::uint64_t mounted_on = 0;
  const LimitsResult* limits = nullptr;  ///< These two are there if they are asked for.
  const SpaceResult* space = nullptr;
};

/// Some of a file's attributes, encoded.
class EncodedAttributes {
 public:
  /// `wanted` is from readable_part().
  EncodedAttributes(AttributeSet wanted, const Subject& subject);
  /// It points into this.
  [[nodiscard]] fattr4 as_fattr4() const { return {set_.as_bitmap(), AsOpaque{values()}}; }
  [[nodiscard]] Bytes values() const { return Bytes(memory_).first(size_); }

 private:
  AttributeSet set_;
  std::array<std::byte, 640> memory_;
  std::size_t size_ = 0;
};

/// What a client asks to set.
struct Settings {
  Changes changes{};
  std::optional<std::uint32_t> unmasked_mode{};
  AttributeSet given{};
};

// These three throw Refusal.
/// Those that are supported. None may be write-only.
AttributeSet readable_part(const bitmap4& asked, std::uint32_t minor_version);
/// All must be supported.
AttributeSet supported_whole(const bitmap4& given, std::uint32_t minor_version);
Settings decode_settings(const fattr4& given, std::uint32_t minor_version);

std::uint64_t change_of(const Metadata& file);
change_info4 change_info(const BeforeAndAfter& file);

}  // namespace rdmarpc::nfs::v4
