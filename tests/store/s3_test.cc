#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>

#include "store/s3/block_cache.h"
#include "store/s3/settings.h"
#include "store/s3/xml.h"
#include "tests/support/testing.h"

namespace purlin {
namespace {

using testing::ElementsAre;

TEST(S3SettingsTest, ReadsLocationsAndEndpoints) {
  EXPECT_EQ(S3Location::Parse("S3://shards")->prefix, "");
  EXPECT_EQ(S3Location::Parse("s3://shards//a/b c/")->prefix, "a/b c/");
  for (const char* wrong :
       {"s3://", "s3:///a", "s3://../a", "s3://a?b", "s3://a/../b", "s3://a/\n"})
    EXPECT_FALSE(S3Location::Parse(wrong).ok()) << wrong;

  EXPECT_EQ(S3Endpoint::Parse("HTTPS://s3.eu-west-1.amazonaws.com/")->region, "eu-west-1");
  EXPECT_EQ(S3Endpoint::Parse("https://s3.dualstack.us-west-2.amazonaws.com")->region, "us-west-2");
  EXPECT_EQ(S3Endpoint::Parse("https://s3.amazonaws.com")->region, "");
  EXPECT_EQ(S3Endpoint::Parse("https://s3-eu-west-1.amazonaws.com")->region, "eu-west-1");
  EXPECT_EQ(S3Endpoint::Parse("https://s3-fips-us-gov-west-1.amazonaws.com")->region,
            "us-gov-west-1");
  EXPECT_EQ(S3Endpoint::Parse("https://s3-fips.us-east-2.amazonaws.com")->region, "us-east-2");
  EXPECT_EQ(S3Endpoint::Parse("https://s3-external-1.amazonaws.com")->region, "");
  EXPECT_EQ(S3Endpoint::Parse("https://store.example.org:443")->host, "store.example.org");
  EXPECT_EQ(S3Endpoint::Parse("http://[::1]:443")->host, "[::1]:443");
  EXPECT_TRUE(S3Endpoint::Parse("http://[::1]")->is_loopback);
  EXPECT_FALSE(S3Endpoint::Parse("http://127.0.0.1.example.org:9000")->is_loopback);
  for (const char* wrong :
       {"host:9000", "ftp://host", "http://", "http://a:b@host", "http://host/a"})
    EXPECT_FALSE(S3Endpoint::Parse(wrong).ok()) << wrong;
}

TEST(S3SettingsTest, ReadsKeysAsShellsAndAmazonsToolsWriteThem) {
  for (const char* text :
       {"AWS_ACCESS_KEY_ID=id\nAWS_SECRET_ACCESS_KEY=a/b=",
        "\xEF\xBB\xBF# keys\r\nexport "
        "AWS_ACCESS_KEY_ID='id'\r\n\r\nAWS_SECRET_ACCESS_KEY=\"a/b=\"\r\n",
        "AWS_ACCESS_KEY_ID=id  # the site's\rAWS_SECRET_ACCESS_KEY='a/b=' ; new\r",
        "[site]\naws_access_key_id = id\naws_secret_access_key = a/b=\n",
        "[default]\naws_access_key_id=id\naws_secret_access_key=a/"
        "b=\n[b]\naws_access_key_id=b\n"}) {
    ASSERT_OK_AND_ASSIGN(const S3Keys keys, S3Keys::Parse(text));
    EXPECT_THAT((std::array{keys.id, keys.secret, keys.session_token}),
                ElementsAre("id", "a/b=", ""));
  }
  std::string from_powershell = "\xFF\xFE";
  for (const char c : std::string("AWS_ACCESS_KEY_ID=id\r\nAWS_SECRET_ACCESS_KEY=c\r\n"))
    from_powershell += {c, '\0'};
  EXPECT_EQ(S3Keys::Parse(from_powershell).value_or(S3Keys()).secret, "c");
  EXPECT_THAT(S3Keys::Parse("[a]\nx=1\n[b]\nx=1"), FailsWith("several profiles"));
  EXPECT_THAT(S3Keys::Parse("AWS_ACCESS_KEY_ID=id"), FailsWith("AWS_SECRET_ACCESS_KEY is not set"));
  EXPECT_THAT(S3Keys::Parse("AWS_ACCESS_KEY_ID=a\rb\nAWS_SECRET_ACCESS_KEY=c"),
              FailsWith("control"));
}

TEST(S3XmlTest, APartOfAListingIsNeverTakenForAllOfIt) {
  const std::string whole =
      "<ListBucketResult><IsTruncated>false</IsTruncated><Prefix>a&amp;b/</"
      "Prefix><Contents><Key>a&amp;b/1</Key>"
      "</Contents><CommonPrefixes><Prefix>a&amp;b/c/</Prefix></CommonPrefixes></ListBucketResult>";
  EXPECT_THAT(ParseS3Listing(whole)->keys, ElementsAre("a&b/1", "a&b/c/"));
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_TRUE(absl::IsUnavailable(ParseS3Listing(whole.substr(0, size)).status())) << size;
  EXPECT_FALSE(
      ParseS3Listing("<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>").ok());
}

TEST(BlockCacheTest, GivesTheBytesOfOneVersionWithinItsLimit) {
  const TempFolder folder;
  const auto files = [&] {
    return std::distance(std::filesystem::directory_iterator(folder.path()), {});
  };
  std::mt19937 random(1);
  std::string bytes(100'000, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  const ObjectVersion version = {"first", bytes.size()};
  BlockCache cache(folder.path(), 2 * bytes.size());
  ASSERT_TRUE(cache.Put({"a", 0}, version, bytes));
  ASSERT_TRUE(cache.Put({"b", 0}, version, bytes));
  std::string out;
  for (int round = 0; round < 100; ++round) {
    const size_t offset = random() % bytes.size();
    out.resize(round % 2 == 0 ? bytes.size() - offset : 1);
    ASSERT_TRUE(cache.Read({"a", 0}, version, offset, out));
    ASSERT_TRUE(out == bytes.substr(offset, out.size())) << offset;
  }
  EXPECT_FALSE(cache.Read({"a", 0}, {"second", bytes.size()}, 0, out));

  ASSERT_TRUE(cache.Put({"c", 0}, version, bytes));
  EXPECT_FALSE(cache.Read({"b", 0}, version, 0, out));
  EXPECT_TRUE(cache.Read({"a", 0}, version, 0, out));
  EXPECT_EQ(files(), 2);
  cache.Drop("c");
  ASSERT_EQ(files(), 1);
  std::ofstream(std::filesystem::directory_iterator(folder.path())->path(), std::ios::in)
      << "changed";
  EXPECT_FALSE(cache.Read({"a", 0}, version, 0, out));
  const BlockCache restarted(folder.path(), 0);
  EXPECT_EQ(files(), 0);
}

}  // namespace
}  // namespace purlin
