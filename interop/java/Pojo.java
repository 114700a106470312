import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/** An ordinary Java class, with the field types whose JSON disagrees with the schema that Pulsar derives. */
public class Pojo {
    public enum Colour { RED, GREEN }

    public long id;
    public char letter = 'a';
    public double ratio;
    public String text;
    public Colour colour;
    public byte[] bytes;
    public UUID uuid;
    public BigDecimal amount;
    public Instant instant;
    public LocalDate day;
    public LocalTime time;
    public LocalDateTime local;
    public Date date;
    public List<Integer> numbers;
    public Map<String, Long> byName;
    public Map<Integer, String> byNumber;

    public Pojo() {}

    static Pojo sample() {
        var pojo = new Pojo();
        pojo.id = Long.MAX_VALUE;
        pojo.letter = 'c';
        pojo.ratio = Double.NEGATIVE_INFINITY;
        pojo.text = "ice \uD83E\uDDCA";
        pojo.colour = Colour.GREEN;
        pojo.bytes = new byte[] {0, -1};
        pojo.uuid = UUID.fromString("123e4567-e89b-12d3-a456-426614174000");
        pojo.amount = new BigDecimal("12.3400");
        pojo.instant = Instant.ofEpochMilli(-500);
        pojo.day = LocalDate.of(2024, 2, 29);
        pojo.time = LocalTime.of(13, 45);
        pojo.local = LocalDateTime.of(2024, 2, 29, 13, 45, 30, 123_000_000);
        pojo.date = new Date(5000);
        pojo.numbers = List.of(1, 2);
        pojo.byName = Map.of("a", 1L);
        pojo.byNumber = Map.of(7, "seven");
        return pojo;
    }
}
