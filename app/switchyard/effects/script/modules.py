"""The modules that a script can import, and their public names.

Publishing checks imports against this table, as it starts no sandbox. A test compares it with the sandbox.
"""

from typing import Final

_PUBLIC_NAMES_BY_MODULE: Final = {
    "asyncio": """
        ALL_COMPLETED FIRST_COMPLETED FIRST_EXCEPTION InvalidStateError Task create_task gather run sleep
        wait
    """,
    "base64": """
        MAXBINSIZE MAXLINESIZE a85decode a85encode b16decode b16encode b32decode b32encode b32hexdecode
        b32hexencode b64decode b64encode b85decode b85encode decodebytes encodebytes standard_b64decode
        standard_b64encode urlsafe_b64decode urlsafe_b64encode z85decode z85encode
    """,
    "binascii": """
        Error Incomplete a2b_base64 a2b_hex a2b_qp a2b_uu b2a_base64 b2a_hex b2a_qp b2a_uu crc32 crc_hqx
        hexlify unhexlify
    """,
    "bisect": "bisect bisect_left bisect_right insort insort_left insort_right",
    "collections": "Counter defaultdict deque namedtuple",
    "colorsys": """
        ONE_SIXTH ONE_THIRD TWO_THIRD hls_to_rgb hsv_to_rgb rgb_to_hls rgb_to_hsv rgb_to_yiq yiq_to_rgb
    """,
    "copy": "copy deepcopy",
    "csv": """
        Dialect DictReader DictWriter Error QUOTE_ALL QUOTE_MINIMAL QUOTE_NONE QUOTE_NONNUMERIC
        QUOTE_NOTNULL QUOTE_STRINGS excel excel_tab field_size_limit get_dialect list_dialects reader
        unix_dialect writer
    """,
    "dataclasses": "FrozenInstanceError MISSING dataclass field is_dataclass",
    "datetime": "date datetime time timedelta timezone",
    "decimal": """
        BasicContext Clamped Context ConversionSyntax Decimal DecimalException DecimalTuple DefaultContext
        DivisionByZero DivisionImpossible DivisionUndefined ExtendedContext FloatOperation HAVE_CONTEXTVAR
        HAVE_THREADS IEEEContext IEEE_CONTEXT_MAX_BITS Inexact InvalidContext InvalidOperation MAX_EMAX
        MAX_PREC MIN_EMIN MIN_ETINY Overflow ROUND_05UP ROUND_CEILING ROUND_DOWN ROUND_FLOOR ROUND_HALF_DOWN
        ROUND_HALF_EVEN ROUND_HALF_UP ROUND_UP Rounded Subnormal Underflow getcontext localcontext
        setcontext
    """,
    "fnmatch": "filter fnmatch fnmatchcase translate",
    "functools": "cache lru_cache partial reduce",
    "hashlib": """
        algorithms_available algorithms_guaranteed blake2b blake2s md5 new pbkdf2_hmac sha1 sha224 sha256
        sha384 sha3_224 sha3_256 sha3_384 sha3_512 sha512 shake_128 shake_256
    """,
    "itertools": """
        accumulate batched chain combinations combinations_with_replacement compress count cycle dropwhile
        filterfalse groupby islice pairwise permutations product repeat starmap takewhile tee zip_longest
    """,
    "json": "JSONDecodeError dump dumps load loads",
    "keyword": "iskeyword issoftkeyword kwlist softkwlist",
    "math": """
        acos acosh asin asinh atan atan2 atanh cbrt ceil comb copysign cos cosh degrees dist e erf erfc exp
        exp2 expm1 fabs factorial floor fma fmod frexp fsum gamma gcd hypot inf isclose isfinite isinf isnan
        isqrt lcm ldexp lgamma log log10 log1p log2 modf nan nextafter perm pi pow prod radians remainder
        sin sinh sqrt sumprod tan tanh tau trunc ulp
    """,
    "os": """
        altsep chdir curdir defpath devnull extsep fspath getcwd getcwdb getenv linesep listdir makedirs
        mkdir name pardir path pathsep remove rename replace rmdir scandir sep stat unlink urandom walk
    """,
    "os.path": """
        abspath altsep basename commonpath commonprefix curdir defpath devnull dirname exists expanduser
        expandvars extsep getatime getctime getmtime getsize isabs isdevdrive isdir isfile isjunction islink
        ismount join lexists normcase normpath pardir pathsep realpath relpath samefile samestat sep split
        splitdrive splitext splitroot supports_unicode_filenames
    """,
    "pathlib": "Path",
    "posixpath": """
        abspath altsep basename commonpath commonprefix curdir defpath devnull dirname exists expanduser
        expandvars extsep getatime getctime getmtime getsize isabs isdevdrive isdir isfile isjunction islink
        ismount join lexists normcase normpath pardir pathsep realpath relpath samefile samestat sep split
        splitdrive splitext splitroot supports_unicode_filenames
    """,
    "random": """
        Random betavariate binomialvariate choice choices expovariate gammavariate gauss getrandbits
        getstate lognormvariate normalvariate paretovariate randbytes randint random randrange sample seed
        setstate shuffle triangular uniform vonmisesvariate weibullvariate
    """,
    "re": """
        A ASCII DOTALL I IGNORECASE M MULTILINE Match NOFLAG Pattern PatternError S compile error escape
        findall finditer fullmatch match search split sub
    """,
    "stat": """
        FILE_ATTRIBUTE_ARCHIVE FILE_ATTRIBUTE_COMPRESSED FILE_ATTRIBUTE_DEVICE FILE_ATTRIBUTE_DIRECTORY
        FILE_ATTRIBUTE_ENCRYPTED FILE_ATTRIBUTE_HIDDEN FILE_ATTRIBUTE_INTEGRITY_STREAM FILE_ATTRIBUTE_NORMAL
        FILE_ATTRIBUTE_NOT_CONTENT_INDEXED FILE_ATTRIBUTE_NO_SCRUB_DATA FILE_ATTRIBUTE_OFFLINE
        FILE_ATTRIBUTE_READONLY FILE_ATTRIBUTE_REPARSE_POINT FILE_ATTRIBUTE_SPARSE_FILE
        FILE_ATTRIBUTE_SYSTEM FILE_ATTRIBUTE_TEMPORARY FILE_ATTRIBUTE_VIRTUAL SF_APPEND SF_ARCHIVED
        SF_IMMUTABLE SF_NOUNLINK SF_SNAPSHOT ST_ATIME ST_CTIME ST_DEV ST_GID ST_INO ST_MODE ST_MTIME
        ST_NLINK ST_SIZE ST_UID S_ENFMT S_IEXEC S_IFBLK S_IFCHR S_IFDIR S_IFDOOR S_IFIFO S_IFLNK S_IFMT
        S_IFPORT S_IFREG S_IFSOCK S_IFWHT S_IMODE S_IREAD S_IRGRP S_IROTH S_IRUSR S_IRWXG S_IRWXO S_IRWXU
        S_ISBLK S_ISCHR S_ISDIR S_ISDOOR S_ISFIFO S_ISGID S_ISLNK S_ISPORT S_ISREG S_ISSOCK S_ISUID S_ISVTX
        S_ISWHT S_IWGRP S_IWOTH S_IWRITE S_IWUSR S_IXGRP S_IXOTH S_IXUSR UF_APPEND UF_COMPRESSED UF_HIDDEN
        UF_IMMUTABLE UF_NODUMP UF_NOUNLINK UF_OPAQUE filemode
    """,
    "statistics": """
        StatisticsError fmean mean median median_high median_low mode multimode pstdev pvariance quantiles
        stdev variance
    """,
    "sys": """
        abiflags api_version argv base_exec_prefix base_prefix builtin_module_names byteorder copyright
        dont_write_bytecode exec_prefix executable flags float_info float_repr_style hexversion maxsize
        maxunicode platform platlibdir prefix pycache_prefix stderr stdout version version_info
    """,
    "time": """
        altzone asctime ctime daylight gmtime localtime mktime monotonic monotonic_ns perf_counter
        perf_counter_ns process_time process_time_ns sleep strftime strptime thread_time thread_time_ns time
        time_ns timezone tzname
    """,
    "tomllib": "TOMLDecodeError load loads",
    "typing": """
        Annotated Any Callable ClassVar Dict Final ForwardRef FrozenSet Generator Generic Iterable Iterator
        List Literal Mapping Never NoReturn Optional Protocol Self Sequence Set TYPE_CHECKING Tuple Type
        TypeVar Union assert_never assert_type cast get_type_hints
    """,
    "unicodedata": "category combining is_normalized lookup name normalize unidata_version",
}

SANDBOX_MODULES: Final = {
    module: frozenset(names.split()) for module, names in _PUBLIC_NAMES_BY_MODULE.items()
}
