"""The one reader of array files and tracks."""

import numpy as np
import pytest

from widelane import InputError
from widelane.tables import POSITIONS, TIMED_POSITIONS, parse_table


@pytest.mark.parametrize(
    "text",
    [
        "0.5,-1,2",
        " 0.5, -1 2;",
        "\t0.5\t\t-1\t\t2",
        "0.5,\t-1,\t2",
        ",0.5,-1,2,",
        '"0,5","-1","2"',
        "x,y,z\n0.5,-1,2",
        "dx dy dz\n0.5,-1,2",
        "up,east,north\n2,0.5,-1",
        "north,east,down\n-1,0.5,-2",
        "N E D\n-1 0.5 -2",
        "x_north,y_east,z_down\n-1,0.5,-2",
        "west,south,height\n-0.5,1,2",
        "# north east down\n-1 0.5 -2",
        "# Positions: north, east, down\n-1 0.5 -2",
        "# the columns are north east down\n-1 0.5 -2",
        "east,north_cm,up\n0.5,-100,2",
        "East (mm);North [cm];Up / km\n500;-100;0,002",
        "east (cm) north (cm) up (cm)\n50 -100 200",
        "EastCm,northmm,UP_M\n50,-1000,2",
        "east in cm,north in cm,up in cm\n50,-100,200",
        "east,north,up\ncm,mm,m\n50,-1000,2",
        "id,east,north,up\n,(cm),(cm),(cm)\n1,50,-100,200",
        "id east north up\n[cm] [cm] [cm]\nA 50 -100 200",
        "cm,cm,cm\n50,-100,200",
        "east,north,up,unit\n50,-100,200,cm",
        "name,east,east_sigma,north,up,note\nant #1,0.5,9,-1,2,roof; left",
        "Element #,East,North,Up\n1,0.5,-1,2",
        "n,x,y,z\n7,0.5,-1,2",
        ",east,north,up\n0,0.5,-1,2",
        "lat,lon,alt,east,north,up\n48,11,520,0.5,-1,2",
        "4 element array\nRoof, north mast, in June\n# spacing 9.5 cm\n0.5,-1,2 # mast, top",
        "east\t\tnorth\t\tup\n----\t\t-----\t\t--\n0.5\t-1\t2",
    ],
)
def test_one_position_in_many_forms(text):
    assert parse_table(text, POSITIONS).tolist() == [[0.5, -1, 2]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("east_ft,north_ft,up_ft\n1,2,3", "'ft' of the column 'east_ft'"),
        ("east (in) north (in) up (in)\n1 2 3", "'in' of the column"),
        ("east,north,up\nm,cubits,m\n1,2,3", "'cubits' of the column 'north'"),
        ("east_cm,north,up\nmm,m,m\n1,2,3", "'east_cm' is also said to be in mm"),
        ("lat,lon,alt\n1,2,3", "no column is headed east or north"),
        ("# lat lon alt\n1 2 3", "local frame"),
        ("a,b,c\n1,2,3", "no column is headed east or north or up"),
        ("id,east,north\n1,2,3", "no column is headed up"),
        ("x,y,down\n1,2,3", "which axis is north"),
        ("east,east,north,up\n1,2,3,4", "both give east"),
        ("Positions in mm\nx,y,z\n1,2,3", "line 1 speaks of mm"),
        ("# NED\n1,2,3", "line 1 speaks of NED"),
        ("# east, north, up in cm\n1,2,3", "one column or of all"),
        ("east,north,up\n0,5,1,2", "line 2 is not"),
        ("id,east,north,up\nA,,,\nB,1,2,3", "line 2"),
        ("id,east,north,up\nA,1,,3\nB,1,2,3", "line 2 is not"),
        ("1.5\t1,234\t0", "1,234, whose mark may group thousands"),
    ],
)
def test_doubtful_tables_are_refused_by_name(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_table(text, POSITIONS)


@pytest.mark.parametrize(
    "text",
    [
        "time_ms,north_km,east_km,down_m,roll\n1500,-0.001,0.0005,-2,7",
        "Time,X,Y,Z\nms,cm,cm,cm\n1500,50,-100,200",
        't_ms,x,y,z\n"1,500.0",0.5,-1,2',
        "timesec xm ym heightm\n1.5 0.5 -1 2",
        "t (µs),x,y,z,alt,vx\n1500000,0.5,-1,2,520,3",
    ],
)
def test_one_point_of_a_track(text):
    np.testing.assert_allclose(parse_table(text, TIMED_POSITIONS), [[1.5, 0.5, -1, 2]])
