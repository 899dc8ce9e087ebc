/*
 * Asks Quartz about seeded random expressions, and prints its answers for test-cron.c.
 *
 *   java -cp /usr/share/java/quartz2.jar Generate.java SEED COUNT [ZONE...] > answers.tsv
 *
 * The answers.tsv beside this file is from Quartz 2.3.2, with seed 1 and count 1200.
 *
 * A line is an expression and then "invalid", or a zone, a start, and the next firings, in seconds
 * since the epoch. They end in "none" where Quartz has no more before 2024.
 */

import java.text.ParseException;
import java.time.Instant;
import java.time.ZoneId;
import java.time.zone.ZoneOffsetTransition;
import java.util.Arrays;
import java.util.Date;
import java.util.Random;
import java.util.TimeZone;
import java.util.TreeSet;
import org.quartz.CronExpression;

public class Generate {
    /* Not those, such as Pacific/Chatham, where Quartz loses firings after the clocks change. */
    static final String[] ZONES = {
        "UTC", "America/New_York", "Europe/Berlin", "Europe/Dublin", "Australia/Sydney",
        "Australia/Lord_Howe", "Australia/Adelaide", "America/Sao_Paulo", "America/Havana",
        "America/Santiago", "Asia/Beirut", "Asia/Calcutta", "Etc/GMT+5", "GMT+02:00", "GMT-330",
    };
    static final String[] MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split(" ");
    static final String[] WEEKDAYS = "SUN MON TUE WED THU FRI SAT".split(" ");
    /* Years that are over, so that a new tzdata leaves the answers as they are. */
    static final long FROM = Instant.parse("2008-01-01T00:00:00Z").getEpochSecond();
    static final Date UNTIL = Date.from(Instant.parse("2024-01-01T00:00:00Z"));
    static final int SPAN = 11 * 365 * 86400;
    static final int FIRINGS = 5;

    static Random random;

    static int between(int first, int last) {
        return first + random.nextInt(last - first + 1);
    }

    static String pick(String... choices) {
        return choices[random.nextInt(choices.length)];
    }

    static String item(int first, int last, String[] names) {
        int from = between(first, last), to = between(first, last);
        int step = between(0, Math.min(last, 12));
        if (names != null && random.nextInt(3) == 0)
            return names[from - first] + pick("", "-" + names[to - first]);
        return pick("" + from, "" + from, from + "-" + to, from + "/" + step, "*/" + step,
                    "/" + step, from + "-" + to + "/" + step);
    }

    static String field(int first, int last, String[] names) {
        String one = item(first, last, names);
        return pick("*", one, one, one + "," + item(first, last, names));
    }

    /* No W is given a day that some month lacks: Quartz gets those wrong, or never answers. */
    static String[] fields() {
        String weekday = pick("" + between(1, 7), pick(WEEKDAYS));
        String[] fields = {
            pick("0", field(0, 59, null)), pick("" + between(0, 59), field(0, 59, null)),
            pick("" + between(0, 23), field(0, 23, null)), "?", field(1, 12, MONTHS), "?",
            pick("", "", "", "*", item(2006, 2022, null).replaceAll("^\\*?/", "2007/")),
        };
        if (random.nextBoolean())
            fields[3] = pick(field(1, 31, null), field(1, 31, null),
                             pick("L", "LW", "L-" + between(0, 27), "L-" + between(0, 27) + "W"),
                             between(1, 28) + "W");
        else
            fields[5] = pick(field(1, 7, WEEKDAYS), field(1, 7, WEEKDAYS),
                             pick("L", weekday + "L"), weekday + "#" + between(1, 5));
        return fields;
    }

    static String[] spoil(String[] fields) {
        String[][] faults = {
            {"60", "0/60", "?", "5-", "1W", "MON", "-1", "5/"},
            {"60", "*/60", "?", "10-61", "1#2", "1L"},
            {"24", "0/24", "?", "3-24", "X"},
            {"0", "32", "1/32", "L-31", "L,1", "32W", "W", "1L", "1#1", "?", "*"},
            {"0", "13", "1/13", "?", "JAX", "JAN-3", "1-MAR", "MON"},
            {"0", "8", "1/8", "8L", "2#6", "2#0", "2#1,3#1", "2L,3", "MON-6", "2W", "?", "*", ""},
        };
        int index = random.nextInt(faults.length);
        fields[index] = pick(faults[index]);
        fields[6] = "";
        return fields;
    }

    static void ask(String text, String zone, long start) {
        StringBuilder line = new StringBuilder(text);
        try {
            CronExpression cron = new CronExpression(text);
            cron.setTimeZone(TimeZone.getTimeZone(zone));
            line.append("\t" + zone + "\t" + start);
            Date time = new Date(start * 1000);
            for (int i = 0; i < FIRINGS && time != null; i++) {
                time = cron.getTimeAfter(time);
                time = time != null && time.before(UNTIL) ? time : null;
                line.append("\t" + (time == null ? "none" : time.getTime() / 1000));
            }
        } catch (ParseException refusal) {
            line.append("\tinvalid");
        }
        System.out.println(line);
    }

    /* A daily expression for the hours around a change of the clocks, from a little before it. */
    static void askAroundChange(String zone, long start) {
        ZoneId id = TimeZone.getTimeZone(zone).toZoneId();
        ZoneOffsetTransition change = id.getRules().nextTransition(Instant.ofEpochSecond(start));
        if (change == null)
            return;
        int hour = (change.getDateTimeBefore().getHour() + between(23, 25)) % 24;
        String minutes = pick("0", "30", "0/20", "15,45", "" + between(0, 59));
        String hours = pick("*", "" + hour, hour + "-" + (hour + 2) % 24);
        long repeated = Math.max(0, -change.getDuration().getSeconds());
        ask("0 " + minutes + " " + hours + " * * ?", zone,
            change.toEpochSecond() - repeated - between(1, 5400));
    }

    public static void main(String[] arguments) {
        String[] others = Arrays.copyOfRange(arguments, 2, arguments.length);
        random = new Random(Long.parseLong(arguments[0]));
        for (String zone : new TreeSet<>(ZoneId.SHORT_IDS.keySet()))
            ask("0 0 12 1 1,7 ?", zone, FROM);

        for (int i = Integer.parseInt(arguments[1]); i > 0; i--) {
            String zone = pick(others.length > 0 ? others : ZONES);
            long start = FROM + random.nextInt(SPAN);
            if (i % 3 == 0) {
                askAroundChange(zone, start);
            } else {
                String text = String.join(" ", i % 8 == 0 ? spoil(fields()) : fields()).trim();
                ask(i % 10 == 0 ? text.toLowerCase() : text, zone, start);
            }
        }
    }
}
